package statestore_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/statestore"
)

func TestAScopeLargerThanMemoryIsCopiedInSlices(t *testing.T) {
	const entries = 20_000
	source, target := statestoretest.New(t, 1<<20), statestoretest.New(t, 1<<20)
	var id, neighbour, own statestore.ScopeID
	large := func(h *statestoretest.Harness, id *statestore.ScopeID) statestore.Value[string] {
		return statestore.NewValue(h.Store.Region(1).Scope(id).Sub(3), "large", statestore.Strings)
	}
	for n := range int64(entries) {
		numbers(source, &id).Put(n, -n)
	}
	large(source, &id).Set(strings.Repeat("x", 3<<20))
	numbers(source, &neighbour).Put(-1, 1)
	source.Store.Region(1).ReserveArrivals(70)
	source.Commit()
	source.Evict()
	numbers(target, &own).Put(7, 7) // This scope has the same id as the one that is copied.

	var copied statestore.ScopeID
	succeed(t, source.Snapshot(func(snapshot *statestore.Store) (err error) {
		target.Store.Region(1).RaiseArrivals(snapshot.Region(1))
		copied, err = target.Store.Region(1).CopyScope(snapshot.Region(1), id, func() error {
			before := len(target.Changelog)
			target.Commit()
			if written := len(target.Changelog) - before; written > 300 {
				return fmt.Errorf("%d entries were written between two yields", written)
			}
			return nil
		})
		return err
	}))
	target.Commit()
	target.Rebuild()
	if !maps.Equal(maps.Collect(numbers(target, &copied).All()), maps.Collect(numbers(source, &id).All())) {
		t.Error("the copy of the view differs")
	}
	if got, _ := large(target, &copied).Get(); len(got) != 3<<20 {
		t.Errorf("the large value has %d bytes", len(got))
	}
	if got := maps.Collect(numbers(target, &own).All()); !maps.Equal(got, map[int64]int64{7: 7}) {
		t.Errorf("the target's own scope holds %d entries", len(got))
	}
	if got := target.Store.Region(1).Arrival(); got != 71 {
		t.Errorf("the next arrival is %d", got)
	}
}

func TestCellsAndTimersAreCopiedFromTheCacheAndFromPebble(t *testing.T) {
	source, target := statestoretest.New(t, 8<<20), statestoretest.New(t, 8<<20)
	from, to := source.Store.Region(1), target.Store.Region(1)
	cells, timers := statestore.NewCells(from, 'c', textCodec{}), statestore.NewTimers(from, 't')
	selected := func(key []byte) bool { return !bytes.HasSuffix(key, []byte("3")) }
	var want []string
	for n := range int64(1000) {
		key := cellKey(n % 800)
		cell, created := cells.Upsert([]byte(key))
		*cell = "of " + key
		timers.Add(n%800, []byte(key))
		if created && selected([]byte(key)) {
			want = append(want, key)
		}
		if n == 500 {
			source.Commit()
			source.Evict()
		}
	}
	yields := 0
	yield := func() error {
		yields++
		return nil
	}
	cells, timers = statestore.NewCells(to, 'c', textCodec{}), statestore.NewTimers(to, 't')
	succeed(t, cells.CopyFrom(from, selected, nil, yield), timers.CopyFrom(from, selected, yield))

	var ofCells, ofTimers []string
	for key, cell := range cells.All() {
		ofCells = append(ofCells, string(key))
		if *cell != "of "+string(key) {
			t.Fatalf("cell %s holds %q", key, *cell)
		}
	}
	for time, key := range timers.All() {
		ofTimers = append(ofTimers, string(key))
		if cellKey(time) != string(key) {
			t.Fatalf("timer %s is at %d", key, time)
		}
	}
	if !slices.Equal(ofCells, want) || !slices.Equal(ofTimers, want) || yields < 6 {
		t.Errorf("%d cells and %d timers were copied with %d yields; want %d", len(ofCells), len(ofTimers), yields, len(want))
	}
}

func TestACopiedJournalRollsBackTheCopy(t *testing.T) {
	source, target := statestoretest.New(t, 8<<20), statestoretest.New(t, 8<<20)
	from, to := source.Store.Region(1), target.Store.Region(1)
	var id, other, journal, own statestore.ScopeID
	journaled := func(id *statestore.ScopeID) statestore.MapView[int64, int64] {
		scope := from.Scope(id).Journaled(from.Scope(&journal))
		return statestore.NewMapView(scope, "numbers", statestore.Int64s, statestore.Int64s)
	}
	numbers(source, &id).Put(1, 10)
	numbers(source, &other).Put(5, 50)
	journaled(&id).Put(1, 11)
	journaled(&id).Put(2, 20)
	journaled(&other).Put(5, 51)
	numbers(target, &own).Put(2, 7)

	yield := func() error { return nil }
	copied := must(to.CopyScope(from, id, yield))
	journal = must(to.CopyJournal(from, journal, map[statestore.ScopeID]statestore.ScopeID{id: copied}, yield))
	to.Scope(&journal).Rollback()
	if got := maps.Collect(numbers(target, &copied).All()); !maps.Equal(got, map[int64]int64{1: 10}) {
		t.Errorf("the copy holds %v", got)
	}
	if entries := target.Entries(); entries != 2 {
		t.Errorf("the target has %d entries, want the copy's and its own", entries)
	}
}
