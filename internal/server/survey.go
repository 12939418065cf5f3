package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/metrics"
	"github.com/mullion/mullion/record"
)

const (
	// surveyInterval bounds what any number of open pages ask of Kafka.
	surveyInterval = time.Second
	surveyTimeout  = 3 * time.Second
	// recent is how old a survey may be to tell a backlog from what has only just come.
	recent = 5 * time.Second
)

// A Restore counts changelog offsets. Both are 0 until the reading begins.
type Restore struct {
	Done int64 `json:"done"`
	Size int64 `json:"size"`
}

// A surveyor joins what Kafka knows of all tasks with what the instance knows of its own.
type surveyor struct {
	Instance

	mu    sync.Mutex
	taken time.Time
	// last is nil if Kafka did not answer.
	last []Partition
}

type place struct {
	topic     string
	partition int32
}

// partitions returns the tasks of all instances, or else only this one's and false.
func (s *surveyor) partitions() (partitions []Partition, surveyed bool) {
	partitions = append([]Partition{}, s.survey()...)
	surveyed = len(partitions) > 0
	index := indexOf(partitions)
	for _, own := range s.Metrics.Tasks() {
		i, listed := index[place{own.Topic, own.Partition}]
		if !listed {
			i, partitions = len(partitions), append(partitions, s.unsurveyed(own))
		}
		p := &partitions[i]
		p.Owner = s.ID()
		p.Paused = own.Paused
		p.BackPressured = own.BackPressured
		if own.Restoring {
			p.Restore = &Restore{Done: own.RestoreSize - own.RestoreLeft, Size: own.RestoreSize}
		}
	}
	if !s.Plan.Timed() {
		for i := range partitions {
			partitions[i].Watermark = nil
		}
	}
	slices.SortFunc(partitions, func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return partitions, surveyed
}

func (s *surveyor) unsurveyed(own metrics.TaskSnapshot) Partition {
	stage := slices.IndexFunc(s.Plan.Stages, func(st plan.Stage) bool { return st.Shuffle != nil && st.Shuffle.Topic == own.Topic })
	task := cluster.TaskStatus{Stage: max(stage, 0), Topic: own.Topic, Partition: own.Partition, Offset: max(own.Offset, 0)}
	if own.Watermark != record.StartOfTime {
		task.Watermark = new(time.UnixMilli(min(max(own.Watermark, record.MinTimestamp), record.MaxTimestamp)).UTC())
	}
	return Partition{TaskStatus: task}
}

func (s *surveyor) survey() []Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := time.Since(s.taken)
	if age < surveyInterval {
		return s.last
	}
	// Not a request's context: those who wait share the answer.
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	now, err := s.Survey(ctx)
	if err != nil {
		now = nil
	}
	before := indexOf(s.last)
	for i := range now {
		p := &now[i]
		end := p.End
		if j, known := before[place{p.Topic, p.Partition}]; known && age < recent && s.last[j].End != nil {
			end = s.last[j].End
		}
		p.Behind = end != nil && p.Offset < *end
	}
	s.taken, s.last = time.Now(), now
	return now
}

func indexOf(partitions []Partition) map[place]int {
	index := make(map[place]int, len(partitions))
	for i, p := range partitions {
		index[place{p.Topic, p.Partition}] = i
	}
	return index
}

// surveyTasks asks Kafka about the tasks of all instances. m is nil between sessions.
func surveyTasks(ctx context.Context, m runtime.Membership) ([]Partition, error) {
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
	stable, _ := m.Cluster().StableEnds(ctx, lagging)
	partitions := make([]Partition, len(tasks))
	for i, t := range tasks {
		readable, known := stable[inputs[i].TopicPartition]
		partitions[i] = Partition{TaskStatus: t, Blocked: known && t.Offset >= readable}
	}
	return partitions, nil
}
