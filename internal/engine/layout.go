package engine

import (
	"fmt"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/statestore"
)

// A Layout holds the partition counts of a pipeline's first run.
type Layout struct {
	// Source is by source topic.
	Source []int32
	// Shuffles is by stage. Stage 0 has none.
	Shuffles []int32
}

// NewLayout chooses the partition counts of the shuffles.
func NewLayout(p *plan.Plan, source []int32) Layout {
	layout := Layout{Source: source, Shuffles: make([]int32, len(p.Stages))}
	for stage := 1; stage < len(p.Stages); stage++ {
		switch shuffle := p.Stages[stage].Shuffle; {
		case len(shuffle.Key) == 0:
			layout.Shuffles[stage] = 1
		case shuffle.LikeSource:
			layout.Shuffles[stage] = int32(len(layout.Tasks(0)))
		default:
			layout.Shuffles[stage] = int32(p.Config.Shuffle.Partitions)
		}
	}
	return layout
}

// Tasks lists the tasks of a stage.
func (l Layout) Tasks(stage int) []TaskID {
	counts := l.Source
	if stage > 0 {
		counts = l.Shuffles[stage : stage+1]
	}
	var tasks []TaskID
	for input, count := range counts {
		for partition := range count {
			tasks = append(tasks, TaskID{Stage: stage, Input: input, Partition: partition})
		}
	}
	return tasks
}

// A TaskID names a partition of one of a stage's input topics.
type TaskID struct {
	Stage int
	// Input is the index of the source topic, and 0 after a shuffle.
	Input     int
	Partition int32
}

// Store returns the name of the task's state.
func (id TaskID) Store() statestore.TaskID {
	return statestore.TaskID(id.Stage)<<48 | statestore.TaskID(id.sender())
}

// sender tells the task from the others of its stage.
func (id TaskID) sender() uint64 { return uint64(id.Input)<<32 | uint64(id.Partition) }

func (id TaskID) String() string {
	return fmt.Sprintf("stage %d, input %d, partition %d", id.Stage, id.Input, id.Partition)
}
