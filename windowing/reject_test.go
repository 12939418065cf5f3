package windowing

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// longestText is stored in exactly statestore.MaxKeyBytes: a tag, the text and a terminator of two bytes.
var longestText = strings.Repeat("x", statestore.MaxKeyBytes-3)

const groupKeyTooLong = "the group's key has 4194305 bytes, and state takes keys of at most 4 MiB"

func TestGroupKeyLimit(t *testing.T) {
	for _, config := range []testConfig{
		{Assigner: "tumbling", Size: 10, Lateness: 5, Function: "totals"},
		{Assigner: "sliding", Size: 5, Step: 1, Function: "totals"},
		{Assigner: "session", Size: 10, Count: 1, Function: "passthrough", Apply: true},
		{Assigner: "count", Size: 1, Step: 1, Function: "fold"},
	} {
		t.Run(config.Assigner, func(t *testing.T) {
			h := newHarness(t, config.spec).start()
			h.commit()
			h.send(longestText+"x", 1, 3)
			wantLines(t, h, "rejected + at 3: "+groupKeyTooLong)
			if h.store.Store.Dirty() {
				t.Error("a rejected row changed the state")
			}

			h.send(longestText, 1, 3)
			h.commit()
			h.kill()
			h.advance(record.EndOfTime)
			if got := h.takeOutput(); len(got) == 0 || !strings.HasPrefix(got[0], longestText) {
				t.Errorf("the longest key gave %.40q", got)
			}
		})
	}
}

func TestOnlyTheBadHalfOfAnUpdateIsRejected(t *testing.T) {
	h := newHarness(t, testConfig{Assigner: "tumbling", Size: 10, Lateness: 5, Updating: true, Function: "totals"}.spec).start()
	tooLong := longestText + "x"
	h.advance(9)
	h.receive(record.Change{Old: testRow(tooLong, 1), OldTime: 1, New: testRow("a", 2), NewTime: 2})
	wantLines(t, h, "a [0,10) +I 1 2 2 2", "rejected - at 1: "+groupKeyTooLong)
	h.receive(record.Change{Old: testRow("a", 2), OldTime: 2, New: testRow(tooLong, 3), NewTime: 3})
	wantLines(t, h, "a [0,10) -D 1 2 2 2", "rejected + at 3: "+groupKeyTooLong)
	h.receive(record.Change{Old: testRow(tooLong, 3), OldTime: 3, New: testRow("a", 4), NewTime: -20})
	wantLines(t, h, "rejected - at 3: "+groupKeyTooLong, "late +[a 4] at -20")
}

// On updating input, max keeps each text as a key. With an evictor it would do so only at the firing.
func TestAggregatesKeyLimit(t *testing.T) {
	for _, evictor := range []string{"", "count"} {
		h := newHarness(t, testConfig{
			Assigner: "tumbling", Size: 10, NonKeyed: true, Updating: true, Function: "totals", Text: true,
			Evictor: evictor, Evict: 5,
		}.spec).start()
		h.send("a", 1, 0)
		h.commit()
		h.send(longestText+"x", 2, 0)
		h.receive(record.Change{Old: testRow(longestText+"x", 2)})
		if h.store.Store.Dirty() {
			t.Error("a rejected row changed the state")
		}
		h.advance(9)
		const cause = "a value that an aggregate function keeps in order has 4194305 bytes, and state takes keys of at most 4 MiB"
		wantLines(t, h, "rejected + at 0: "+cause, "rejected - at 0: "+cause, "* [0,10) +I 1 1 1 1")
	}
}

func TestPartialWithTooLongAKeyIsRejected(t *testing.T) {
	config := testConfig{Assigner: "tumbling", Size: 10, Function: "totals"}
	h := newHarness(t, config.spec).start()
	h.commit()
	var partial aggregates.Group
	set := aggregates.NewSet(h.store.Store.Region(1), config.spec().Select.Calls, nil)
	for arrival := range uint64(2) {
		h.check(set.Accumulate(&partial, testRow("", 1), arrival+1))
	}
	h.check(h.op.ReceivePartial(storedKey(longestText+"x"), 7, &partial))
	wantLines(t, h, fmt.Sprintf("rejected + at 7: %s (combined rows: 2)", groupKeyTooLong))
	if h.store.Store.Dirty() {
		t.Error("a rejected partial changed the state")
	}
}

func TestHostsRefusalOfABadRecordIsReturnedUnwrapped(t *testing.T) {
	h := newHarness(t, tumbling10.spec).start()
	h.rejectErr = errors.New("on_bad_record is fail")
	if err := h.op.Receive(&record.Change{New: testRow(longestText+"x", 1)}); fmt.Sprint(err) != "on_bad_record is fail" {
		t.Errorf("got %.200v", err)
	}
}
