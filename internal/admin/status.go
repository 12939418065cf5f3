package admin

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/record"
)

// A Phase is how far a pipeline is in its life.
type Phase string

// The phases, in order.
const (
	New      Phase = "new"
	Started  Phase = "started"
	Flushing Phase = "flushing"
	Flushed  Phase = "flushed"
)

// A Status is how a pipeline stands, as of its last commits.
type Status struct {
	Pipeline   string           `json:"pipeline"`
	Phase      Phase            `json:"phase"`
	GroupState string           `json:"group_state"`
	Instances  []cluster.Member `json:"instances"`
	// HeldBackBy is the source partition with the lowest watermark; nil if no step waits for one.
	HeldBackBy *Task  `json:"held_back_by"`
	Tasks      []Task `json:"tasks"`
}

// A Task is how one partition stands. What is unknown is nil.
type Task struct {
	Stage     int    `json:"stage"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Owner is an instance id, or empty.
	Owner     string     `json:"owner"`
	Offset    int64      `json:"offset"`
	End       *int64     `json:"end"`
	Lag       *int64     `json:"lag"`
	Watermark *time.Time `json:"watermark"`
	Idle      bool       `json:"idle"`

	watermark int64
}

// ReadStatus asks the cluster, so it works from anywhere and while the pipeline is stopped.
func ReadStatus(ctx context.Context, p *plan.Plan, logger *slog.Logger) (_ *Status, err error) {
	c, err := cluster.Connect(ctx, p, logger)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	defer func() { err = c.Explain(ctx, err) }()
	view, err := c.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	group, err := c.Group(ctx)
	if err != nil {
		return nil, err
	}
	s := &Status{
		Pipeline: p.Config.Name, Phase: phaseOf(view), GroupState: group.State,
		Instances: append([]cluster.Member{}, group.Members...), Tasks: []Task{},
	}
	if s.Phase == New {
		return s, nil
	}
	if s.Tasks, err = ReadTasks(ctx, c, view.Inputs(), group); err != nil {
		return nil, err
	}
	if p.Timed() && s.Phase == Started {
		s.HeldBackBy = slowest(s.Tasks)
	}
	return s, nil
}

func phaseOf(view *cluster.View) Phase {
	switch {
	case view.Identity == nil:
		return New
	case view.Flush == nil:
		return Started
	case view.Flush.Done:
		return Flushed
	}
	return Flushing
}

// ReadTasks returns how the tasks of some inputs stand.
func ReadTasks(ctx context.Context, c *cluster.Cluster, inputs []cluster.Input, group cluster.Group) ([]Task, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	committed, err := c.Committed(ctx, cluster.Partitions(inputs))
	if err != nil {
		return nil, err
	}
	// A partition that cannot be reached is shown as such: it may be the very thing that the user is looking for.
	ends, _ := c.Offsets(ctx, cluster.LogEnd, cluster.Partitions(inputs))
	tasks := make([]Task, len(inputs))
	for i, input := range inputs {
		progress, ok := committed[input.Partition]
		if !ok {
			progress = cluster.Progress{Offset: input.Start, Watermark: record.StartOfTime, IdleAt: cluster.NotIdle}
		}
		t := Task{
			Stage: input.Task.Stage, Topic: input.Topic, Partition: input.Index, Owner: group.Owners[input.Partition].Instance,
			Offset: progress.Offset, watermark: progress.Watermark,
		}
		if end, reached := ends[input.Partition]; reached {
			t.End, t.Lag, t.Idle = &end, new(max(end-progress.Offset, 0)), end == progress.IdleAt
		}
		if progress.Watermark != record.StartOfTime {
			// JSON has no spelling for a time outside the years 0 to 9999.
			t.Watermark = new(time.UnixMilli(min(max(progress.Watermark, record.MinTimestamp), record.MaxTimestamp)).UTC())
		}
		tasks[i] = t
	}
	return tasks, nil
}

// slowest prefers an active partition, since an idle one only follows.
func slowest(tasks []Task) *Task {
	sources := slices.DeleteFunc(slices.Clone(tasks), func(t Task) bool { return t.Stage > 0 })
	return new(slices.MinFunc(sources, func(a, b Task) int {
		if a.Idle != b.Idle && a.Idle {
			return 1
		} else if a.Idle != b.Idle {
			return -1
		}
		return cmp.Compare(a.watermark, b.watermark)
	}))
}
