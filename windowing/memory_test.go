package windowing

import "testing"

// A row edits its key's cell, whose twoStacks may be thousands of times larger than what is stored.
func TestDerivedStateDoesNotForceACommit(t *testing.T) {
	h := newBenchWithin(t, 256<<20, testConfig{Assigner: "sliding", Size: hour, Step: second}, 100)
	at := int64(0)
	for ; at < hour+2*second; at += second {
		h.send(at)
	}
	h.advance(at - 1)
	h.store.Commit()
	h.send(at)
	h.store.Store.Trim()
	if h.store.Store.Full() {
		t.Error("one row for each key forces a commit")
	}
}
