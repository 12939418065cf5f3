package statestore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/statestore"
)

func TestTheLongestKeyFitsAChangelogRecord(t *testing.T) {
	h := statestoretest.New(t, 256<<20)
	var id, journal statestore.ScopeID
	view := func() statestore.MapView[string, string] {
		scope := h.Store.Region(1).Scope(&id).Journaled(h.Store.Region(1).Scope(&journal))
		return statestore.NewMapView(scope, "view", statestore.Strings, statestore.Strings)
	}
	key, value := strings.Repeat("k", statestore.MaxKeyBytes), strings.Repeat("v", 3<<19)
	view().Put(key, value)
	h.Commit()
	for _, c := range h.Changelog {
		if size := len(c.Key) + len(c.Value); size > 6<<20 {
			t.Errorf("a record has %d bytes", size)
		}
	}
	h.Rebuild()
	if got, _ := view().Get(key); got != value {
		t.Errorf("the value came back with %d bytes", len(got))
	}
}

func TestALongerKeyFailsTheStore(t *testing.T) {
	for want, write := range map[string]func(statestore.Region){
		`a key of the view "seen" has 4194305 bytes, and state takes keys of at most 4 MiB`: func(r statestore.Region) {
			view := statestore.NewMapView(r.Scope(new(statestore.ScopeID)), "seen", statestore.Bytes, statestore.Nothing)
			view.Put(make([]byte, statestore.MaxKeyBytes+1), struct{}{})
		},
		"its key has 5242882 bytes": func(r statestore.Region) {
			statestore.NewCells(r, 'c', textCodec{}).Upsert(make([]byte, 5<<20))
		},
	} {
		h := statestoretest.New(t, 64<<20)
		write(h.Store.Region(1))
		if _, err := h.Store.Freeze(); !errors.Is(err, statestore.ErrKeyTooLong) || !strings.Contains(err.Error(), want) {
			t.Errorf("Freeze returned %v, want %q", err, want)
		}
	}
}

func TestANewerLayoutIsRefused(t *testing.T) {
	for _, value := range []string{"\x02text", "\x03\x01\x02", "\xFEtext"} {
		for name, read := range map[string]func(*statestore.OrderedCells[string]) bool{
			"Get":    func(cells *statestore.OrderedCells[string]) bool { return cells.Get([]byte("key")) != nil },
			"Ascend": func(cells *statestore.OrderedCells[string]) bool { return len(keysOf(cells.Ascend(nil, nil))) > 0 },
		} {
			h := statestoretest.New(t, 8<<20)
			h.Changelog = []statestore.Change{{Key: []byte("\x01ckey"), Value: []byte(value)}}
			h.Rebuild()
			found := read(statestore.NewOrderedCells(h.Store.Region(1), 'c', textCodec{}))
			if _, err := h.Store.Freeze(); found || !errors.Is(err, statestore.ErrNewerFormat) {
				t.Errorf("%s of %q: found %v, and Freeze returned %v", name, value, found, err)
			}
		}
	}
}
