package windowing

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/mullion/mullion/record"
)

// TestStories runs testdata; -rewrite records the output. Times are milliseconds.
//
//	define                      a testConfig, as JSON
//	send                        lines of KEY N TIME, each an insert
//	change                      "- KEY N TIME" and "+ KEY N TIME", the halves of one change
//	watermark to=T, flush
//	clock to=T
//	commit, kill, entries       kill loses what was not committed
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var h *harness
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var to int64
			d.MaybeScanArgs(t, "to", &to)
			switch d.Cmd {
			case "define":
				h = newHarness(t, parseConfig(t, d.Input).spec).start()
			case "send":
				for line := range strings.Lines(d.Input) {
					h.receive(parseChange(t, "+ "+line))
				}
			case "change":
				h.receive(parseChange(t, d.Input))
			case "watermark":
				h.advance(to)
			case "flush":
				h.advance(record.EndOfTime)
			case "clock":
				h.advanceClock(to)
			case "commit":
				h.commit()
			case "kill":
				h.kill()
			case "entries":
				return fmt.Sprint(h.store.Entries())
			default:
				d.Fatalf(t, "unknown command %q", d.Cmd)
			}
			if len(h.lines) == 0 {
				return "ok"
			}
			return strings.Join(h.takeOutput(), "\n")
		})
	})
}

func parseConfig(t *testing.T, text string) (s testConfig) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		t.Fatal(err)
	}
	return s
}

func parseChange(t *testing.T, text string) (c record.Change) {
	for line := range strings.Lines(text) {
		var sign, key string
		var n, at int64
		if _, err := fmt.Sscan(line, &sign, &key, &n, &at); err != nil {
			t.Fatal(err)
		}
		if sign == "-" {
			c.Old, c.OldTime = testRow(key, n), at
		} else {
			c.New, c.NewTime = testRow(key, n), at
		}
	}
	return c
}
