package physical_test

import (
	"testing"

	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/load"
	"github.com/mullion/mullion/record"
)

// AND goes on to its second term when the first is null, and a filter of its own does not.
func TestRowThatAViewDropsDoesNotFailInItsColumns(t *testing.T) {
	const query = `INSERT INTO events SELECT country, 1
		FROM (SELECT country, price / units AS each_price FROM orders WHERE country <> 'NO') WHERE each_price > 1;`
	p, _, err := load.Plan("job.sql", []byte(tables+query), logical.Functions{})
	if err != nil {
		t.Fatal(err)
	}
	row := record.Row{{}, record.Int(1), record.Int(0), record.Timestamp(0)}
	for step := range p.Steps() {
		if step.Calc == nil || row == nil {
			continue
		}
		out, failure := step.Calc.Run(new(record.Row), row)
		if failure != nil {
			t.Fatal(failure.In(step.Name))
		}
		row = out
	}
	if row != nil {
		t.Errorf("a row with no country came through as %v", row)
	}
}
