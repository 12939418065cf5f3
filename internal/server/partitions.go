package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/internal/runtime"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/metrics"
	"github.com/mullion/mullion/record"
)

const (
	// fetchInterval bounds what any number of open pages ask of Kafka.
	fetchInterval = time.Second
	fetchTimeout  = 3 * time.Second
	// maxBaselineAge is how old the previous fetch may be to tell a backlog from what has only just come.
	maxBaselineAge = 5 * time.Second
)

// A Partition is the input of a task of any instance.
type Partition struct {
	cluster.TaskStatus
	// Blocked is set if it has been read up to a transaction that is still open.
	Blocked bool `json:"blocked"`
	// Behind is set if it has yet to be read up to where it ended at the previous fetch. A busy partition
	// always has some lag, and that alone is no backlog.
	Behind bool `json:"behind"`

	// Only this instance's tasks are known to be paused, to be back pressured or to restore.
	Paused        bool     `json:"paused"`
	BackPressured bool     `json:"back_pressured"`
	Restore       *Restore `json:"restore"`

	// stage is the one that reads it.
	stage *physical.Stage
}

// A Restore counts changelog offsets. Both are 0 until the reading begins.
type Restore struct {
	Done int64 `json:"done"`
	Size int64 `json:"size"`
}

// withLocalTasks joins what Kafka knows of all tasks with what an instance knows of its own.
func withLocalTasks(layout *manifest.Layout, fetched []Partition, instance string, local []metrics.TaskSnapshot) []Partition {
	partitions := append([]Partition{}, fetched...)
	index := indexOf(partitions)
	for _, task := range local {
		i, listed := index[kafka.TopicPartition{Topic: task.Topic, Partition: task.Partition}]
		if !listed {
			i = len(partitions)
			partitions = append(partitions, localPartition(task))
		}
		p := &partitions[i]
		p.Owner = instance
		p.Paused = task.Paused
		p.BackPressured = task.BackPressured
		if task.Restoring {
			p.Restore = &Restore{Done: task.RestoreSize - task.RestoreLeft, Size: task.RestoreSize}
		}
	}

	stages := stagesByTopic(layout)
	// The layout was read a moment before the tasks, and may not yet have been the stored one.
	partitions = slices.DeleteFunc(partitions, func(p Partition) bool { return stages[p.Topic] == nil })
	for i := range partitions {
		p := &partitions[i]
		p.stage = stages[p.Topic]
		p.Stage = layout.StageNumber(p.stage)
		if !layout.Plan.ReadsWatermarkOf(p.stage) {
			p.Watermark = nil
		}
	}
	slices.SortFunc(partitions, func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return partitions
}

func localPartition(task metrics.TaskSnapshot) Partition {
	status := cluster.TaskStatus{Topic: task.Topic, Partition: task.Partition, Offset: max(task.Offset, 0)}
	if task.Watermark != record.StartOfTime {
		status.Watermark = new(time.UnixMilli(min(max(task.Watermark, record.MinTimestamp), record.MaxTimestamp)).UTC())
	}
	return Partition{TaskStatus: status}
}

// stagesByTopic returns the stage that reads each source or shuffle topic.
func stagesByTopic(layout *manifest.Layout) map[string]*physical.Stage {
	stages := map[string]*physical.Stage{}
	for _, stage := range layout.Plan.Stages {
		if stage.Source == nil {
			stages[layout.ShuffleTopic(stage)] = stage
			continue
		}
		for _, topic := range stage.Source.TopicNames() {
			stages[topic] = stage
		}
	}
	return stages
}

// A taskCache shares one answer from Kafka among the requests of a fetchInterval.
type taskCache struct {
	fetch func(context.Context) ([]Partition, error)

	mu        sync.Mutex
	fetchedAt time.Time
	last      []Partition
}

// get returns the tasks of all instances, or nil if Kafka did not answer. The caller must not modify them.
func (c *taskCache) get() []Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.fetchedAt)
	if age < fetchInterval {
		return c.last
	}
	// Not a request's context: those who wait share the answer.
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	partitions, err := c.fetch(ctx)
	if err != nil {
		partitions = nil
	}
	previous := indexOf(c.last)
	for i := range partitions {
		p := &partitions[i]
		end := p.End
		if j, known := previous[p.topicPartition()]; known && age < maxBaselineAge && c.last[j].End != nil {
			end = c.last[j].End
		}
		p.Behind = end != nil && p.Offset < *end
	}
	c.fetchedAt = time.Now()
	c.last = partitions
	return partitions
}

func (p Partition) topicPartition() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: p.Topic, Partition: p.Partition}
}

func indexOf(partitions []Partition) map[kafka.TopicPartition]int {
	index := make(map[kafka.TopicPartition]int, len(partitions))
	for i, p := range partitions {
		index[p.topicPartition()] = i
	}
	return index
}

// fetchTasks asks Kafka about the tasks of all instances. m is nil between sessions.
func fetchTasks(ctx context.Context, m runtime.Membership) ([]Partition, error) {
	if m == nil {
		return nil, errors.New("there is no session")
	}
	group, err := m.Cluster().Group(ctx)
	if err != nil {
		return nil, err
	}
	inputs := m.View().Inputs()
	tasks, err := m.Cluster().TaskStatuses(ctx, inputs, group)
	if err != nil {
		return nil, err
	}
	var lagging []kafka.TopicPartition
	for i, t := range tasks {
		if t.Lag != nil && *t.Lag > 0 {
			lagging = append(lagging, inputs[i].TopicPartition)
		}
	}
	// A partition whose stable end is unknown is shown as lagging, and not as blocked.
	stable, _ := m.Cluster().StableEnds(ctx, lagging)
	partitions := make([]Partition, len(tasks))
	for i, t := range tasks {
		readable, known := stable[inputs[i].TopicPartition]
		partitions[i] = Partition{TaskStatus: t, Blocked: known && t.Offset >= readable}
	}
	return partitions, nil
}
