// Command fragile is a user's program with a window function that passes rows
// on, and fails after one with a negative n as the variable FAILURE says.
package main

import (
	"errors"
	"iter"
	"os"

	"github.com/mullion/mullion/cli"
	"github.com/mullion/mullion/pipeline"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

func main() {
	cli.Main(pipeline.Functions{Windows: map[string]windowing.FunctionFactory{"fragile": newFragile}})
}

func newFragile(setup windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
	const n = 1 // The field's place in the input.
	apply := func(_ record.Row, _ windowing.Window, rows iter.Seq[record.Row], out windowing.Collector) error {
		for row := range rows {
			if err := out.Collect(row[n : n+1]); err != nil {
				return err
			}
			switch failure := os.Getenv("FAILURE"); {
			case row[n].Int() >= 0:
			case failure == "panic":
				panic("n is negative")
			case failure == "error":
				return errors.New("n is negative")
			}
		}
		return nil
	}
	return windowing.WindowFunc[record.Row](apply), setup.Input[n : n+1], nil
}
