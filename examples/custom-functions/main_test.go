package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/pipeline"
	"github.com/mullion/mullion/pipeline/pipelinetest"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func TestPollSurvivesRestarts(t *testing.T) {
	tester := pipelinetest.New(t, read(t, "pipeline.yaml"), functions)
	for vote := range strings.SplitSeq(read(t, "input.jsonl"), "\n") {
		tester.Send(vote)
		tester.Restart()
	}
	tester.Flush()
	if got, want := strings.Join(tester.Values("poll-results"), "\n"), read(t, "output.jsonl"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestModeRetracts(t *testing.T) {
	tester := pipelinetest.New(t, `
name: modes
source: {topics: [in], changelog: retract, fields: {n: int}}
steps:
  - aggregate: {select: {usual: mode(n)}}
sinks: [{topic: out, changelog: upsert}]`, functions)
	tester.Send(`{"op":"+I","n":2}`, `{"op":"+I","n":2}`, `{"op":"+I","n":1}`, `{"op":"-D","n":2}`)
	if got := tester.Values("out"); !slices.Equal(got, []string{`{"usual":2}`, `{"usual":1}`}) {
		t.Errorf("got %q", got)
	}
}

func TestModeMergesInSessions(t *testing.T) {
	tester := pipelinetest.New(t, `
name: modes
source: {topics: [in], fields: {n: int, ts: timestamp}, time: {field: ts, out_of_order: 1m}}
steps:
  - window: {session: 5s, select: {usual: mode(n)}}
  - keep: [usual]
sinks: [{topic: out}]`, functions)
	tester.Send(`{"n":9,"ts":"2025-03-03T09:00:00Z"}`, `{"n":9,"ts":"2025-03-03T09:00:08Z"}`, `{"n":1,"ts":"2025-03-03T09:00:04Z"}`)
	tester.Flush()
	if got := tester.Values("out"); !slices.Equal(got, []string{`{"usual":9}`}) {
		t.Errorf("got %q", got)
	}
}

func TestAWrongParameterIsRefusedAtLoad(t *testing.T) {
	text := strings.Replace(read(t, "pipeline.yaml"), "field: peek", "field: voter", 1)
	_, err := pipeline.Parse("pipeline.yaml", []byte(text), functions)
	if err == nil || !strings.Contains(err.Error(), "pipeline.yaml:24:") || !strings.Contains(err.Error(), "must name a bool") {
		t.Errorf("got %v", err)
	}
}
