package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/pipeline"
	"github.com/mullion/mullion/pipeline/pipelinetest"
)

func ExamplePipeline_Simulate() {
	p, err := pipeline.Parse("counts.yaml", []byte(`
name: counts
source: {topics: [clicks], fields: {page: string}}
steps:
  - aggregate: {group_by: [page], select: {clicks: count()}}
sinks: [{topic: counts, changelog: retract}]
`), pipeline.Functions{})
	if err == nil {
		input := strings.NewReader(`{"page":"home"}` + "\n" + `{"page":"home"}`)
		err = p.Simulate(context.Background(), input, os.Stdout, pipeline.SimulateOptions{Logger: slog.New(slog.DiscardHandler)})
	}
	fmt.Println(err)
	// Output:
	// {"op":"+I","page":"home","clicks":1}
	// {"op":"-U","page":"home","clicks":1}
	// {"op":"+U","page":"home","clicks":2}
	// <nil>
}

func TestParseReturnsPositions(t *testing.T) {
	_, err := pipeline.Parse("p.yaml", []byte("name: x\nsorce: {}\n"), pipeline.Functions{})
	mistakes, _ := errors.AsType[config.Errors](err)
	if !slices.ContainsFunc(mistakes, func(e config.Error) bool { return e.Line == 2 }) {
		t.Errorf("got %v", err)
	}
}

func TestProcessingTimeWindowFiresOnceOnTheTestersClock(t *testing.T) {
	tester := pipelinetest.New(t, `
name: x
source: {topics: [in], fields: {page: string}}
steps:
  - window: {group_by: [page], tumbling: 1m, time: processing, select: {clicks: count()}}
  - keep: [page, clicks]
sinks: [{topic: out}]
`, pipeline.Functions{})
	expect := func(want ...string) {
		t.Helper()
		if got := tester.Values("out"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	noon := time.Date(2024, 1, 1, 12, 0, 0, 0, time.UTC)
	tester.SetClock(noon)
	tester.Send(`{"page":"a"}`)
	tester.Restart()
	tester.SendRecord(pipelinetest.Record{Value: []byte(`{"page":"a"}`), Time: noon.Add(59 * time.Second)})
	tester.Flush()
	expect()
	tester.SetClock(noon.Add(time.Minute))
	expect(`{"page":"a","clicks":2}`)
	tester.Restart()
	tester.SetClock(noon.Add(time.Hour))
	expect()
}
