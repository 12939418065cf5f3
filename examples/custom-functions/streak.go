package main

import (
	"iter"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

// streak is a rich window function. It adds to a window's result for how many
// windows in a row a field has had its value.
type streak struct {
	field   int
	runtime *windowing.RuntimeContext
	upsets  windowing.Counter
}

func newStreak(setup windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
	field, err := fieldParam(setup, record.KindString)
	output := append(setup.Input, record.Field{Name: "streak", Type: record.Type{Kind: record.KindInt}})
	return &streak{field: field}, output, err
}

func (s *streak) Open(c *windowing.RuntimeContext) error {
	s.runtime, s.upsets = c, c.Metrics.Counter("upsets")
	return nil
}

type lead struct {
	Value   string
	Windows int64
}

func (s *streak) Apply(_ record.Row, _ windowing.Window, rows iter.Seq[record.Row], out windowing.Collector) error {
	state := statestore.NewValue(s.runtime.KeyState(), "lead", statestore.JSON[lead]())
	for row := range rows {
		before, known := state.Get()
		now := lead{Value: row[s.field].Text(), Windows: 1}
		if before.Value == now.Value {
			now.Windows += before.Windows
		}
		if s.runtime.Closed() { // an early result may still change
			state.Set(now)
			if known && now.Windows == 1 {
				s.upsets.Add(1)
			}
		}
		if err := out.Collect(append(row, record.Int(now.Windows))); err != nil {
			return err
		}
	}
	return nil
}
