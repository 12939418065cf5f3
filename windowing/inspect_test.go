package windowing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// compareInspection wants an inspection of each key to show the model's windows.
func (tr *trial) compareInspection() {
	keys := map[string][]byte{"*": nil}
	if !tr.model.NonKeyed {
		keys = map[string][]byte{"a": storedKey("a"), "b": storedKey("b")}
	}
	for name, key := range keys {
		for _, after := range []int64{record.StartOfTime, tr.at - 5} {
			if got, want := tr.harness.inspect(key, after), tr.model.inspect(name, after); !slices.Equal(got, want) {
				tr.t.Fatalf("key %s, after %d: an inspection shows\n%s\nwant\n%s",
					name, after, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	}
}

const inspected = "%v closed=%v rows=%d result=%q emitted=%q"

// inspect leaves out empty windows, which the model keeps for longer.
func (h *harness) inspect(key []byte, after int64) (lines []string) {
	values := func(row record.Row) string {
		_, text, _ := strings.Cut(h.describe(record.Insert, row, row[max(h.output.Index(EndField), 0)].Int()-1), "+I ")
		return text
	}
	show := func(held *Held) bool {
		result := ""
		emitted := []string{}
		if held.Result != nil {
			result = values(held.Result)
		}
		for row := range held.Emitted {
			emitted = append(emitted, values(row))
		}
		slices.Sort(emitted)
		if held.Count > 0 {
			lines = append(lines, fmt.Sprintf(inspected, held.Window, held.Closed, held.Count, result, emitted))
		}
		return true
	}
	h.commit()
	h.check(h.store.Store.Persist())
	h.check(h.store.Snapshot(func(store *statestore.Store) error {
		return inspect(h.spec(), Inspection{
			Region: store.Region(1), Watermark: h.watermark, Key: key, After: after, Show: show,
			Yield: func() error {
				store.Evict()
				return nil
			},
		}, h.usePanes)
	}))
	return lines
}

func (m *model) inspect(key string, after int64) (lines []string) {
	byEnd := slices.SortedFunc(slices.Values(m.windows), func(a, b *modelWindow) int { return cmp.Compare(a.End, b.End) })
	for _, w := range byEnd {
		if m.Assigner == "count" && m.Size == m.Step {
			// The model still has the rows that fired.
			unfired := *w
			unfired.rows = w.rows[len(w.rows)-int(w.counted):]
			w = &unfired
		}
		if w.key != key || w.End <= after || len(w.rows) == 0 {
			continue
		}
		result := ""
		emitted := []string{}
		if m.Evictor == "" && (m.Assigner != "count" || m.Size == m.Step) && !m.Apply && m.Function != "passthrough" {
			result = m.results(w)[0]
		}
		for _, e := range w.emitted {
			emitted = append(emitted, e.text)
		}
		slices.Sort(emitted)
		lines = append(lines, fmt.Sprintf(inspected, w.Window, w.closed, len(w.rows), result, emitted))
	}
	return lines
}
