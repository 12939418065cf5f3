package windowing_test

import (
	"fmt"
	"iter"
	"slices"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

type printer struct{}

func (printer) Collect(row record.Row) error {
	_, err := fmt.Println(row)
	return err
}

func ExampleFoldApply() {
	fold := func(text string, row record.Row) (string, error) { return text + row[1].String(), nil }
	emit := func(_ record.Row, _ windowing.Window, texts iter.Seq[string], out windowing.Collector) error {
		return out.Collect(record.Row{record.String(slices.Collect(texts)[0])})
	}
	function := windowing.FoldApply("start-", statestore.Strings, fold, windowing.WindowFunc[string](emit))

	var rows []record.Row
	for n := range int64(5) {
		rows = append(rows, record.Row{record.String("a"), record.Int(n + 1)})
	}
	if err := function.ApplyAll(windowing.Window{End: 10}, slices.Values(rows), printer{}); err != nil {
		fmt.Println(err)
	}
	// Output: [start-12345]
}
