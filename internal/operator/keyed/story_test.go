package keyed_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/dedup"
	"github.com/mullion/mullion/internal/operator/keyed"
	"github.com/mullion/mullion/internal/operator/topn"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

var (
	highestFirst = []topn.Order{{Field: nField, Descending: true}}
	byTag        = []topn.Order{{Field: tagField}}
)

// A story's lines are "command => what it emits or answers". A row is written user/n/tag.
var stories = map[string]struct {
	build builder
	lines string
}{
	"an update is one change": {aggregateOf(byUser(0), true, call("sum", nField, true)), `
		insert a/1/x       => +I a 1
		update a/1/x a/5/x => -U a 1, +U a 5
		update a/5/x a/5/y =>
		update a/5/y b/5/y => -D a 5, +I b 5
		delete b/5/y       => -D b 5
		entries            => 0`},
	"a retraction finds no group": {aggregateOf(byUser(0), true, call("sum", nField, true)), `
		delete a/1/x       =>
		update a/1/x a/2/x => +I a 2
		update c/1/x a/3/x => -U a 2, +U a 5
		orphans            => 3`},
	"on_commit emits once per group": {aggregateOf(byUser(0), false, call("sum", nField, true)), `
		insert a/1/x =>
		insert b/1/x =>
		insert a/2/x =>
		delete b/1/x =>
		commit       => +I a 3
		delete a/9/x =>
		delete a/9/x =>
		delete a/9/x =>
		insert a/4/x =>
		commit       => -U a 3, +U a 4
		insert a/0/x =>
		commit       =>
		orphans      => 1`},
	"the whole stream is one group": {aggregateOf(keyed.Grouping{Input: schema}, true, call("max", nField, true)), `
		insert a/1/x       => +I 1
		update a/1/x b/2/x => -U 1, +U 2
		delete b/2/x       => -D 2`},
	"groups expire in time order, and not at a flush": {aggregateOf(byUser(10), true, call("count", nField, false)), `
		insert a/1/x 0 => +I a 1
		insert b/1/x 3 => +I b 1
		insert a/1/x 5 => -U a 1, +U a 2
		insert a/1/x 4 => -U a 2, +U a 3
		insert c/1/x 9 => +I c 1
		entries        => 4
		watermark 12   =>
		watermark 18   => -D b 1, -D a 3
		flush          =>
		entries        => 2`},
	"top without rank emits what crosses the limit": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: highestFirst, Limit: 2, Updating: true}), `
		insert a/5/x       => +I a 5 x
		insert a/7/y       => +I a 7 y
		insert a/5/z       =>
		update a/7/y a/6/y => -U a 7 y, +U a 6 y
		update a/5/x a/5/x =>
		update a/6/y a/1/y => -D a 6 y, +I a 5 z
		update a/1/y a/9/y => -D a 5 z, +I a 9 y
		insert a/9/y       => -D a 5 x, +I a 9 y
		insert a/9/y       =>
		delete a/9/y       =>
		delete a/8/q       =>
		update b/1/x b/2/x => +I b 2 x
		orphans            => 2`},
	"top with rank updates each place": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: highestFirst, Limit: 2, Ranked: true, Updating: true}), `
		insert a/5/x       => +I a 5 x 1
		insert a/7/y       => -U a 5 x 1, +U a 7 y 1, +I a 5 x 2
		update a/5/x a/6/x => -U a 5 x 2, +U a 6 x 2
		delete a/7/y       => -U a 7 y 1, +U a 6 x 1, -D a 6 x 2`},
	"top on insert-only input holds only its limit": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: highestFirst, Limit: 1}), `
		insert a/5/x => +I a 5 x
		insert a/4/x =>
		insert a/6/x => -D a 5 x, +I a 6 x
		entries      => 2`},
	"top per window emits once": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: highestFirst, Limit: 2, Ranked: true, PerWindow: true, Lateness: 5}), `
		insert v/1/x 19 =>
		insert w/1/x 9  =>
		insert w/3/y 9  =>
		watermark 13    =>
		restart         =>
		insert w/3/z 9  =>
		insert w/2/q 9  =>
		watermark 14    => +I w 3 y 1, +I w 3 z 2
		insert w/9/x 9  => late w 9 x
		flush           => +I v 1 x 1
		entries         => 0`},
	"a dropped duplicate does not refresh the ttl": {deduplicateOf(dedup.Spec{Grouping: byUser(10)}), `
		insert a/1/x 0  => +I a 1 x
		insert a/2/x 8  =>
		watermark 9     =>
		insert a/3/x 10 =>
		watermark 10    =>
		insert a/4/x 11 => +I a 4 x
		duplicates      => 2`},
	"aggregate rejects a long group key": {aggregateOf(byUser(0), true, call("sum", nField, true)), `
		insert LONG/1/x          => reject +I LONG 1 x
		update LONG/1/x LONG/2/x => reject -U LONG 1 x, reject +U LONG 2 x
		update LONG/2/x a/2/x    => reject -D LONG 2 x, +I a 2
		update a/2/x LONG/2/x    => -D a 2, reject +I LONG 2 x
		entries                  => 0
		orphans                  => 0`},
	"aggregate rejects a long value of max": {aggregateOf(byUser(0), true, call("sum", nField, true), call("max", tagField, true)), `
		insert a/1/LONG          => reject +I a 1 LONG
		entries                  => 0
		insert a/2/x             => +I a 2 x
		update a/1/LONG a/4/LONG => reject -U a 1 LONG, reject +U a 4 LONG
		update a/4/LONG a/4/y    => reject -D a 4 LONG, -U a 2 x, +U a 6 y
		update a/2/x a/2/LONG    => -U a 6 y, +U a 4 y, reject +I a 2 LONG
		delete a/2/LONG          => reject -D a 2 LONG
		delete a/4/y             => -D a 4 y
		entries                  => 0`},
	"a group with a long key lasts until it is empty": {aggregateOf(byUser(0), true, call("sum", nField, true)), `
		insert a/1/x    => +I a 1
		lengthen a      =>
		insert LONG/2/x => -U LONG 1, +U LONG 3
		delete LONG/1/x => -U LONG 3, +U LONG 2
		delete LONG/2/x => -D LONG 2
		insert LONG/2/x => reject +I LONG 2 x
		entries         => 0`},
	"top rejects long keys": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: byTag, Limit: 2, Updating: true}), `
		insert LONG/1/x       => reject +I LONG 1 x
		insert a/1/LONG       => reject +I a 1 LONG
		update a/1/LONG a/1/x => reject -D a 1 LONG, +I a 1 x
		update a/1/x a/1/LONG => -D a 1 x, reject +I a 1 LONG
		delete a/1/LONG       => reject -D a 1 LONG
		entries               => 0
		orphans               => 0`},
	"top per window rejects long keys": {topOf(topn.Spec{Grouping: byUser(0), OrderBy: byTag, Limit: 2, PerWindow: true}), `
		insert LONG/1/x 9 => reject +I LONG 1 x
		insert a/1/LONG 9 => reject +I a 1 LONG
		entries           => 0`},
	"deduplicate rejects a long key, and keeps a long row": {deduplicateOf(dedup.Spec{Grouping: byUser(10), KeepLast: true}), `
		insert LONG/1/x 0 => reject +I LONG 1 x
		entries           => 0
		insert a/1/LONG 0 => +I a 1 LONG
		restart           =>
		watermark 10      => -D a 1 LONG`},
}

func TestStories(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, story.build)
			for line := range strings.Lines(strings.TrimSpace(story.lines)) {
				command, want, _ := strings.Cut(line, "=>")
				r.log = nil
				r.run(strings.Fields(command))
				if got := strings.Join(r.log, ", "); got != strings.TrimSpace(want) {
					t.Fatalf("%s: got %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func (r *rig) run(words []string) {
	time, _ := strconv.ParseInt(words[len(words)-1], 10, 64)
	switch words[0] {
	case "insert":
		r.must(r.operator.Receive(&record.Change{New: parseRow(words[1]), NewTime: time}))
	case "delete":
		r.must(r.operator.Receive(&record.Change{Old: parseRow(words[1])}))
	case "update":
		r.must(r.operator.Receive(&record.Change{Old: parseRow(words[1]), New: parseRow(words[2])}))
	case "watermark":
		r.advance(time)
	case "flush":
		r.advance(record.EndOfTime)
	case "commit":
		r.commit()
	case "restart":
		r.commit()
		r.harness.Rebuild()
		r.open()
	case "lengthen": // gives a group the key LONG, as only format version 1 could
		r.commit()
		short, long := record.AppendValue(nil, record.String(words[1])), record.AppendValue(nil, record.String(tooLong))
		for i, c := range r.harness.Changelog {
			if bytes.Equal(c.Key[2:], short) {
				r.harness.Changelog[i].Key = slices.Concat(c.Key[:2], long)
			}
		}
		r.harness.Rebuild()
		r.open()
		for row, copies := range r.committed.table {
			r.output.table[strings.Replace(row, words[1], "LONG", 1)] = copies
		}
	case "entries":
		r.log = []string{fmt.Sprint(r.harness.Entries())}
	case "orphans":
		r.log = []string{fmt.Sprint(r.counters.OrphanRetractions)}
	case "duplicates":
		r.log = []string{fmt.Sprint(r.counters.Duplicates)}
	default:
		r.tb.Fatal("unknown command ", words[0])
	}
}

func parseRow(word string) record.Row {
	parts := strings.Split(strings.ReplaceAll(word, "LONG", tooLong), "/")
	n, _ := strconv.ParseInt(parts[1], 10, 64)
	return record.Row{record.String(parts[0]), record.Int(n), record.String(parts[2])}
}

func TestPartialsJoinTheRowsOfTheirGroup(t *testing.T) {
	calls := []aggregates.Call{call("sum", nField, false), call("last_value", tagField, false)}
	r, set := newRig(t, aggregateOf(byUser(0), false, calls...)), aggregates.NewSet(statestore.Region{}, calls, nil)
	r.run([]string{"insert", "a/1/x"})
	for _, word := range []string{"a/2/y", "b/4/z"} {
		var partial aggregates.Group
		row := parseRow(word)
		r.must(set.Accumulate(&partial, row, 1))
		set.Shift(&partial, r.harness.Store.Region(1).ReserveArrivals(1))
		r.must(r.operator.(operator.PartialReceiver).ReceivePartial(record.AppendValue(nil, row[userField]), 0, &partial))
		r.must(set.Accumulate(&partial, parseRow("a/100/q"), 100)) // it was only lent
	}
	r.commit()
	if got, want := strings.Join(r.log, ", "), "+I a 3 y, +I b 4 z"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPartialWithALongKeyIsRejected(t *testing.T) {
	r := newRig(t, aggregateOf(byUser(0), false, call("sum", nField, false)))
	key := record.AppendValue(nil, record.String(tooLong))
	r.must(r.operator.(operator.PartialReceiver).ReceivePartial(key, 0, &aggregates.Group{Rows: 2}))
	r.commit()
	if got, want := strings.Join(r.log, ", "), "reject +I LONG null null"; got != want || r.harness.Entries() > 0 {
		t.Errorf("got %q and %d entries, want %q and none", got, r.harness.Entries(), want)
	}
}

// ticking gives another result each time, and fails at a negative argument.
type ticking struct{ calls *int64 }

func (ticking) Accumulate(_ statestore.Scope, args []record.Value, _ uint64) error {
	if args[0].Int() < 0 {
		return errors.New("negative")
	}
	return nil
}

func (f ticking) Result(statestore.Scope) (record.Value, error) {
	*f.calls++
	return record.Int(*f.calls), nil
}

func newTickingRig(t *testing.T) *rig {
	c := call("sum", nField, false)
	c.Function = aggregates.Define(c.Function.Type(), ticking{new(int64)})
	return newRig(t, aggregateOf(byUser(0), true, c))
}

func TestRetractionRepeatsWhatWasEmitted(t *testing.T) {
	r := newTickingRig(t)
	for _, command := range []string{"insert a/1/x", "restart", "insert a/1/x"} {
		r.run(strings.Fields(command))
	}
	if got, want := strings.Join(r.log, ", "), "+I a 1, -U a 1, +U a 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorsNameTheKey(t *testing.T) {
	err := newTickingRig(t).operator.Receive(&record.Change{New: parseRow("a\nb/-1/x")})
	if want := `key user="a\nb": aggregate function keyed_test.ticking: negative`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
