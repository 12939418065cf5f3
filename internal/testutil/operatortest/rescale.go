package operatortest

import (
	"fmt"
	"testing"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
)

// A Rescale runs the first half of a stream in some tasks, copies their state to others, and runs the rest there.
type Rescale struct {
	Build func(operator.Env) operator.Operator
	// Key returns the key by which a row is routed.
	Key      func(record.Row) []byte
	From, To int
	Seed     uint64
}

// Run returns the new tasks, and the output of the old ones and then of the new. The changes after the last
// watermark of the first half get no Resume, so the copy meets output that is paused.
func (r Rescale) Run(tb testing.TB, first, second []Input) (tasks []*Task, output []record.Change) {
	tb.Helper()
	var old []*Task
	for _, inputs := range r.route(first, r.From) {
		resumed := len(inputs)
		for resumed > 0 && inputs[resumed-1].Change != nil {
			resumed--
		}
		task := NewTask(tb, r.Seed, r.Build)
		task.Run(inputs[:resumed]...)
		task.RunPaused(inputs[resumed:]...)
		old = append(old, task)
		output = append(output, task.Output...)
	}
	for i, inputs := range r.route(second, r.To) {
		task := NewTask(tb, r.Seed+uint64(i), r.Build)
		task.CopyFrom(old, i, r.To)
		task.Run(inputs...)
		tasks = append(tasks, task)
		output = append(output, task.Output...)
	}
	return tasks, output
}

// route gives each task its changes and all watermarks, as a shuffle does.
func (r Rescale) route(inputs []Input, tasks int) [][]Input {
	routed := make([][]Input, tasks)
	send := func(row record.Row, c *record.Change) {
		i := Route(r.Key(row), tasks)
		routed[i] = append(routed[i], Input{Change: c})
	}
	for _, in := range inputs {
		switch c := in.Change; {
		case c == nil:
			for i := range routed {
				routed[i] = append(routed[i], in)
			}
		case c.New == nil:
			send(c.Old, c)
		case c.Old == nil || string(r.Key(c.Old)) == string(r.Key(c.New)):
			send(c.New, c)
		default:
			deletion, insertion := c.Split()
			send(c.Old, &deletion)
			send(c.New, &insertion)
		}
	}
	return routed
}

// Table applies a changelog, and returns the number of copies of each row by its text.
func Table(tb testing.TB, changes []record.Change) map[string]int {
	tb.Helper()
	table := map[string]int{}
	for _, c := range changes {
		if c.Old != nil {
			row := fmt.Sprint(c.Old)
			switch table[row] {
			case 0:
				tb.Fatalf("%s is retracted, and was not there", row)
			case 1:
				delete(table, row)
			default:
				table[row]--
			}
		}
		if c.New != nil {
			table[fmt.Sprint(c.New)]++
		}
	}
	return table
}

// WantChanges compares two changelogs, with their order and their event times.
func WantChanges(tb testing.TB, got, want []record.Change) {
	tb.Helper()
	for i := range min(len(got), len(want)) {
		g, w := got[i], want[i]
		if !g.Old.Equal(w.Old) || !g.New.Equal(w.New) ||
			w.Old != nil && g.OldTime != w.OldTime || w.New != nil && g.NewTime != w.NewTime {
			tb.Fatalf("change %d is %v, want %v", i, g, w)
		}
	}
	if len(got) != len(want) {
		tb.Fatalf("got %d changes, want %d", len(got), len(want))
	}
}
