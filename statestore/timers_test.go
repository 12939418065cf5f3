package statestore_test

import (
	"bytes"
	"testing"

	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/statestore"
)

// Each part of a large value repeats its key, so a long timer must not become the key of another's page.
func TestLongTimersAreLoggedOnce(t *testing.T) {
	const size, count = 3 << 20, 3
	h := statestoretest.New(t, 256<<20)
	timers := statestore.NewTimers(h.Store.Region(1), 't')
	key := func(i int) []byte { return bytes.Repeat([]byte{'a' + byte(i)}, size) }
	for i := range count {
		timers.Add(7, key(i))
	}
	h.Commit()
	logged := 0
	for _, change := range h.Changelog {
		logged += len(change.Key) + len(change.Value)
	}
	if logged > size*count*11/10 {
		t.Errorf("%d MiB of timers took %d MiB", size*count>>20, logged>>20)
	}
	h.Rebuild()
	timers = statestore.NewTimers(h.Store.Region(1), 't')
	for i := range count {
		if _, got, _ := timers.Pop(7); !bytes.Equal(got, key(i)) {
			t.Errorf("timer %d has the key %.9q, of %d bytes", i, got, len(got))
		}
	}
}
