// Command shouting is a user's program, with a window function that writes its rows' first field in capitals.
package main

import (
	"iter"
	"strings"

	"github.com/mullion/mullion/cli"
	"github.com/mullion/mullion/pipeline"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

func main() {
	cli.Main(pipeline.Functions{Windows: map[string]windowing.FunctionFactory{"shout": newShout}})
}

func newShout(setup windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
	return windowing.WindowFunc[record.Row](shout), setup.Input[:1], nil
}

func shout(_ record.Row, _ windowing.Window, rows iter.Seq[record.Row], out windowing.Collector) error {
	for row := range rows {
		if err := out.Collect(record.Row{record.String(strings.ToUpper(row[0].Text()))}); err != nil {
			return err
		}
	}
	return nil
}
