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
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/simulate"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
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

// A rig is a simulated pipeline, whose shuffles have one partition.
type rig struct {
	t      *testing.T
	plan   *plan.Plan
	db     *statestore.DB
	runner *simulate.Runner
}

func newRig(t *testing.T, steps string) *rig {
	p, err := plan.Load("p.yaml", []byte(head+steps), plan.Functions{})
	kafkatest.Must(t, err)
	db, err := statestore.Open("", statestore.Options{Memory: 16 << 20, FS: vfs.NewMem()})
	kafkatest.Must(t, err)
	runner, err := simulate.NewRunner(simulate.Setup{
		Plan: p, Partitions: simulate.Partitions(p), DB: db, Logger: slog.New(slog.DiscardHandler), Output: func(engine.Message) error { return nil },
	})
	kafkatest.Must(t, err)
	t.Cleanup(func() { kafkatest.Must(t, errors.Join(runner.Close(), db.Close())) })
	kafkatest.Must(t, runner.SetClock(1e9))
	return &rig{t, p, db, runner}
}

// send commits a record for each line, and writes the state to Pebble.
func (r *rig) send(lines string) {
	for line := range strings.Lines(lines) {
		kafkatest.Must(r.t, r.runner.Send(&kafka.Record{Topic: "in", Value: []byte(line)}))
	}
	kafkatest.Must(r.t, r.runner.Restart())
}

func (r *rig) get(ctx context.Context, target string) (answer *Answer, err error) {
	step, rawQuery, _ := strings.Cut(target, "?")
	q, err := Parse(r.plan, step, rawQuery)
	if err != nil {
		return nil, err
	}
	task := q.Tasks(engine.Layout{Source: []int32{1}, Shuffles: []int32{1, 1, 1, 1, 1}})[0]
	err = r.db.ReadSnapshot(task.Store(), func(snapshot *statestore.Store) error {
		answer, err = q.Read(ctx, snapshot)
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
		case "send":
			r.send(d.Input)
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
			r.send(lines.String())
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
	r.send(many)
	if w := r.mustGet("window-1").Windows[0]; len(w.Rows) != maxRows || w.Count != maxRows+1 || !w.Truncated {
		t.Errorf("%d of a window's %d rows; truncated: %v", len(w.Rows), w.Count, w.Truncated)
	}
	r = newRig(t, "- top: {order_by: [n], limit: 2000}")
	r.send(many)
	if a := r.mustGet("top-1"); len(a.Result) != maxRows || !a.Truncated {
		t.Errorf("%d rows of a top; truncated: %v", len(a.Result), a.Truncated)
	}
	r = newRig(t, "- aggregate: {select: {last: last_value(k)}}")
	r.send(fmt.Sprintf(`{"k":%q,"ts":0}`, strings.Repeat("a", maxBytes)))
	if a := r.mustGet("aggregate-1"); len(a.Result) != 0 || !a.Truncated || !a.Found {
		t.Errorf("%d rows of a huge result; truncated: %v", len(a.Result), a.Truncated)
	}
}
