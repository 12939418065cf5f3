package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/simulate"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/pipeline/load"
	"github.com/mullion/mullion/statestore"
)

const head = `
name: p
source:
  topics: [in]
  fields: {k: string, n: int, d: "decimal(5,2)", j: json, ts: timestamp}
  time: {field: ts, out_of_order: 0s}
sinks: [{topic: out, changelog: retract}]
steps:
`

const shufflePartitions = 5

// A rig is a simulated pipeline, whose source topics have one partition.
type rig struct {
	t      *testing.T
	layout *manifest.Layout
	db     *statestore.DB
	runner *simulate.Runner
}

func newRig(t *testing.T, steps string) *rig { return newRigOfFile(t, head+steps) }

func newRigOfFile(t *testing.T, file string) *rig {
	p, _, err := load.Plan("p.yaml", []byte(file), logical.Functions{})
	kafkatest.Must(t, err)
	db, err := statestore.Open("", statestore.Options{Memory: 16 << 20, FS: vfs.NewMem()})
	kafkatest.Must(t, err)
	runner, err := simulate.NewRunner(simulate.Setup{
		Plan: p, Partitions: simulate.Partitions(p), ShufflePartitions: shufflePartitions, DB: db,
		Logger: slog.New(slog.DiscardHandler), Output: func(engine.Message) error { return nil },
	})
	kafkatest.Must(t, err)
	t.Cleanup(func() { kafkatest.Must(t, errors.Join(runner.Close(), db.Close())) })
	kafkatest.Must(t, runner.SetClock(1e9))
	sizes := manifest.Sizes{Source: map[string]int32{}, Shuffle: shufflePartitions}
	for _, topic := range p.SourceTopics() {
		sizes.Source[topic] = 1
	}
	return &rig{t: t, layout: manifest.New(p, sizes), db: db, runner: runner}
}

// send commits a record for each line, and writes the state to Pebble.
func (r *rig) send(topic, lines string) {
	for line := range strings.Lines(lines) {
		kafkatest.Must(r.t, r.runner.Send(&kafka.Record{Topic: topic, Value: []byte(line)}))
	}
	kafkatest.Must(r.t, r.runner.Restart())
}

func (r *rig) get(ctx context.Context, target string) (answer *Answer, err error) {
	step, rawQuery, _ := strings.Cut(target, "?")
	q, err := Parse(r.layout.Plan, step, rawQuery)
	if err != nil {
		return nil, err
	}
	task := q.Tasks(r.layout)[0]
	err = r.db.ReadSnapshot(task.Store(), func(snapshot *statestore.Store) error {
		answer, err = q.Read(ctx, r.layout, snapshot)
		return err
	})
	return answer, err
}

func (r *rig) mustGet(target string) *Answer {
	answer, err := r.get(r.t.Context(), target)
	kafkatest.Must(r.t, err)
	return answer
}

func TestAnswers(t *testing.T) {
	var r *rig
	datadriven.RunTest(t, "testdata/answers", func(_ *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		switch d.Cmd {
		case "steps":
			r = newRig(t, d.Input)
		case "file":
			r = newRigOfFile(t, d.Input)
		case "send":
			r.send("in", d.Input)
		default:
			for target := range strings.SplitSeq(d.Input, "\n") {
				answer, err := r.get(t.Context(), target)
				if refusal, ok := errors.AsType[*Error](err); ok {
					fmt.Fprintln(&out, refusal.Status, refusal)
					continue
				}
				kafkatest.Must(t, err)
				answer.Commit = nil
				kafkatest.Must(t, json.NewEncoder(&out).Encode(answer))
			}
		}
		return strings.NewReplacer("1970-01-01T00:", "", `"windows":[{`, "\"windows\":[\n  {", `,{"start"`, ",\n  {\"start\"").Replace(out.String())
	})
}

// Each step is in another stage, or is routed by only a part of its key.
const branching = `
name: p
sources:
  web: {topics: [web], fields: {k: string, n: int}}
  shops: {topics: [north, south], fields: {n: int, k: string}}
  stock: {topics: [stock], fields: {k: string, n: int}, partitioned_by: [k]}
steps:
  - aggregate: {id: local, from: stock, group_by: [k], select: {total: sum(n)}}
  - aggregate: {id: by-n, from: shops, group_by: [n], select: {rows: count()}}
  - deduplicate: {id: first, from: [web, shops], by: [k]}
  - keep: [n, k]
  - aggregate: {id: wider, group_by: [n, k], select: {rows: count()}}
sinks:
  - {topic: a, changelog: retract, from: local}
  - {topic: b, changelog: retract, from: by-n}
  - {topic: c, changelog: retract, from: wider}
`

func TestQueriesFindTheirTask(t *testing.T) {
	r := newRigOfFile(t, branching)
	const keys = 30
	for i := range keys {
		line := fmt.Sprintf(`{"k":"k%d","n":%d}`, i, i)
		r.send([]string{"web", "north", "south"}[i%3], line)
		r.send("stock", line)
	}
	for i := range keys {
		for target, want := range map[string]bool{
			fmt.Sprintf("local?k=k%d", i):           true,
			fmt.Sprintf("by-n?n=%d", i):             i%3 != 0,
			fmt.Sprintf("first?k=k%d", i):           true,
			fmt.Sprintf("wider?k=k%d&n=%d", i, i):   true,
			fmt.Sprintf("wider?k=k%d&n=%d", i, i+1): false,
		} {
			if found := r.mustGet(target).Found; found != want {
				t.Errorf("%s: found is %v", target, found)
			}
		}
	}
}

func TestEveryWindowIsOnOnePage(t *testing.T) {
	for name, c := range map[string]struct {
		window, key  string
		rows         int
		want, widest int
	}{
		"panes":      {"sliding: {size: 250s, slide: 1s}, select: {rows: count()}", "a", 1, 250, maxWindows},
		"cells":      {"sliding: {size: 250s, slide: 1s}, select: {rows: count_distinct(n)}", "a", 1, 250, maxWindows},
		"sessions":   {"session: 1ms, allowed_lateness: 1h, select: {rows: count()}", "a", 200, 200, maxWindows},
		"large rows": {"tumbling: 1s, allowed_lateness: 1h, select: {rows: count()}", strings.Repeat("a", maxBytes/7), 10, 10, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "- window: {group_by: [k], "+c.window+"}")
			var lines strings.Builder
			for i := range c.rows {
				fmt.Fprintf(&lines, `{"k":%q,"ts":%d}`+"\n", c.key, i*1000)
			}
			r.send("in", lines.String())
			seen, widest, lastEnd := 0, 0, ""
			for next := "?k=" + c.key; next != ""; {
				answer := r.mustGet("window-1" + next)
				for _, w := range answer.Windows {
					if w.End <= lastEnd || w.Truncated {
						t.Fatalf("%s follows %s; truncated: %v", w.End, lastEnd, w.Truncated)
					}
					lastEnd = w.End
				}
				next, seen, widest = answer.Next, seen+len(answer.Windows), max(widest, len(answer.Windows))
			}
			if seen != c.want || widest != c.widest {
				t.Errorf("%d windows, and up to %d on a page", seen, widest)
			}

			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := r.get(ctx, "window-1?k="+c.key); !errors.Is(err, context.Canceled) {
				t.Errorf("a query that was cancelled gave %v", err)
			}
		})
	}
}

func TestListsAreCut(t *testing.T) {
	many := strings.Repeat(`{"ts":0}`+"\n", maxRows+1)
	r := newRig(t, "- window: {tumbling: 1m, passthrough: true}")
	r.send("in", many)
	if w := r.mustGet("window-1").Windows[0]; len(w.Rows) != maxRows || w.Count != maxRows+1 || !w.Truncated {
		t.Errorf("%d of a window's %d rows; truncated: %v", len(w.Rows), w.Count, w.Truncated)
	}
	r = newRig(t, "- top: {order_by: [n], limit: 2000}")
	r.send("in", many)
	if a := r.mustGet("top-1"); len(a.Result) != maxRows || !a.Truncated {
		t.Errorf("%d rows of a top; truncated: %v", len(a.Result), a.Truncated)
	}
	r = newRig(t, "- aggregate: {select: {last: last_value(k)}}")
	r.send("in", fmt.Sprintf(`{"k":%q,"ts":0}`, strings.Repeat("a", maxBytes)))
	if a := r.mustGet("aggregate-1"); len(a.Result) != 0 || !a.Truncated || !a.Found {
		t.Errorf("%d rows of a huge result; truncated: %v", len(a.Result), a.Truncated)
	}
}
