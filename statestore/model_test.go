package statestore_test

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/statestore"
)

type textCodec struct{}

func (textCodec) Append(dst []byte, cell *string) []byte { return append(dst, *cell...) }
func (textCodec) Size(cell *string) int                  { return len(*cell) }
func (textCodec) Decode(src []byte, cell *string) error {
	*cell = string(src)
	return nil
}

type timer struct {
	time int64
	key  string
}

// A model is what a store should hold.
type model struct {
	cells  map[string]string
	view   map[int64]string
	timers map[timer]bool
	scope  statestore.ScopeID
}

func (m model) clone() model {
	return model{maps.Clone(m.cells), maps.Clone(m.view), maps.Clone(m.timers), m.scope}
}

// A machine applies each action to a store and to its model.
type machine struct {
	h                 *statestoretest.Harness
	cells             *statestore.OrderedCells[string]
	timers            *statestore.Timers
	model             model
	frozen, committed model
}

func (m *machine) open() {
	m.model, m.frozen = m.committed.clone(), m.committed
	m.cells = statestore.NewOrderedCells(m.h.Store.Region(1), 'c', textCodec{})
	m.timers = statestore.NewTimers(m.h.Store.Region(1), 't')
}

func (m *machine) view() statestore.MapView[int64, string] {
	return statestore.NewMapView(m.h.Store.Region(1).Scope(&m.model.scope), "view", statestore.Int64s, statestore.Strings)
}

// span draws a run of keys, long enough at times to leave a gap of tombstones.
func span(t *rapid.T) (keys []int64) {
	first := rapid.Int64Range(-40, 40).Draw(t, "first")
	for i := range rapid.SampledFrom([]int64{1, 1, 3, 25, 60}).Draw(t, "count") {
		keys = append(keys, first+i)
	}
	return keys
}

func cellKey(n int64) string { return fmt.Sprintf("%03d", n+100) }

func (m *machine) Put(t *rapid.T) {
	value := rapid.StringN(0, 3, -1).Draw(t, "value")
	for _, n := range span(t) {
		cell, created := m.cells.Upsert([]byte(cellKey(n)))
		if old, held := m.model.cells[cellKey(n)]; held == created || *cell != old {
			t.Fatalf("cell %d is %q, created %v; want %q, held %v", n, *cell, created, old, held)
		}
		*cell, m.model.cells[cellKey(n)], m.model.view[n] = value, value, value
		m.view().Put(n, value)
	}
}

func (m *machine) Delete(t *rapid.T) {
	for _, n := range span(t) {
		m.cells.Delete([]byte(cellKey(n)))
		m.view().Delete(n)
		delete(m.model.cells, cellKey(n))
		delete(m.model.view, n)
	}
}

func (m *machine) Seek(t *rapid.T) {
	at, view := rapid.Int64Range(-45, 105).Draw(t, "at"), m.view()
	if got, found := view.Get(at); got != m.model.view[at] || found != slices.Contains(sorted(m.model.view), at) {
		t.Fatalf("Get(%d) = %q, %v", at, got, found)
	}
	for _, seek := range []struct {
		name   string
		find   func(int64) (int64, string, bool)
		admits func(int64) bool
		pick   func([]int64) int64
	}{
		{"Ceiling", view.Ceiling, func(n int64) bool { return n >= at }, slices.Min[[]int64]},
		{"Higher", view.Higher, func(n int64) bool { return n > at }, slices.Min[[]int64]},
		{"Floor", view.Floor, func(n int64) bool { return n <= at }, slices.Max[[]int64]},
		{"Lower", view.Lower, func(n int64) bool { return n < at }, slices.Max[[]int64]},
	} {
		want := slices.DeleteFunc(sorted(m.model.view), func(n int64) bool { return !seek.admits(n) })
		key, value, found := seek.find(at)
		if found != (len(want) > 0) || found && (key != seek.pick(want) || value != m.model.view[key]) {
			t.Fatalf("%s(%d) = %d, %q, %v; candidates are %v", seek.name, at, key, value, found, want)
		}
	}
}

// Walk changes and commits the cells while it iterates over them.
func (m *machine) Walk(t *rapid.T) {
	reverse := rapid.Bool().Draw(t, "reverse")
	last, walk := "", m.cells.Ascend(nil, nil)
	if reverse {
		last, walk = "~", m.cells.Descend(nil, nil)
	}
	remaining := func() []string {
		keys := slices.DeleteFunc(sorted(m.model.cells), func(k string) bool { return k == last || k < last != reverse })
		if reverse {
			slices.Reverse(keys)
		}
		return keys
	}
	every, seen := rapid.IntRange(3, 40).Draw(t, "every"), 0
	for key, cell := range walk {
		if want := remaining(); len(want) == 0 || string(key) != want[0] || *cell != m.model.cells[want[0]] {
			t.Fatalf("after %q came %q=%q; want %v", last, key, *cell, want)
		}
		last = string(key)
		if seen++; seen%every == 0 {
			rapid.SampledFrom([]func(*rapid.T){m.Put, m.Delete, m.Commit, m.Evict}).Draw(t, "meanwhile")(t)
		}
	}
	if want := remaining(); len(want) > 0 {
		t.Fatalf("the walk ended before %v", want)
	}
}

func (m *machine) SetTimers(t *rapid.T) {
	key, add := rapid.SampledFrom([]string{"", "a", "b", strings.Repeat("c", 100)}).Draw(t, "key"), rapid.IntRange(0, 2).Draw(t, "add") > 0
	for _, time := range span(t) {
		if add {
			m.timers.Add(time, []byte(key))
			m.model.timers[timer{time, key}] = true
		} else {
			m.timers.Remove(time, []byte(key))
			delete(m.model.timers, timer{time, key})
		}
	}
}

func (m *machine) PopTimers(t *rapid.T) {
	through := rapid.Int64Range(-45, 105).Draw(t, "through")
	want := slices.SortedFunc(maps.Keys(m.model.timers), func(a, b timer) int {
		return cmp.Or(cmp.Compare(a.time, b.time), strings.Compare(a.key, b.key))
	})
	for i := range rapid.IntRange(1, 40).Draw(t, "pops") {
		time, key, ok := m.timers.Pop(through)
		if due := i < len(want) && want[i].time <= through; ok != due || ok && (timer{time, string(key)}) != want[i] {
			t.Fatalf("pop %d through %d = %d, %q, %v; the queue was %v", i, through, time, key, ok, want)
		}
		if !ok {
			return
		}
		delete(m.model.timers, want[i])
	}
}

func (m *machine) DropScope(*rapid.T) {
	m.h.Store.Region(1).DropScope(m.model.scope)
	m.model.scope, m.model.view = 0, map[int64]string{}
}

func (m *machine) Freeze(*rapid.T) {
	m.h.Freeze()
	m.committed, m.frozen = m.frozen, m.model.clone()
}

func (m *machine) Acknowledge(*rapid.T) {
	m.h.Acknowledge()
	m.committed = m.frozen
}

func (m *machine) Commit(t *rapid.T) {
	m.Freeze(t)
	m.Acknowledge(t)
}

func (m *machine) Evict(*rapid.T) { m.h.Evict() }
func (m *machine) Trim(*rapid.T)  { m.h.Store.Trim() }

func (m *machine) Persist(t *rapid.T) {
	if err := m.h.Store.Persist(); err != nil {
		t.Fatal(err)
	}
}

func (m *machine) Crash(t *rapid.T) {
	if rapid.Bool().Draw(t, "diskLost") {
		m.h.Rebuild()
	} else {
		m.h.Restart()
	}
	m.open()
}

func (m *machine) Compare(t *rapid.T) {
	want := sorted(m.model.view)
	if got := keysOf(m.view().All()); !slices.Equal(got, want) || !maps.Equal(maps.Collect(m.view().All()), m.model.view) {
		t.Fatalf("the view holds %v, want %v", got, want)
	}
	slices.Reverse(want)
	if got := keysOf(m.view().Backward()); !slices.Equal(got, want) {
		t.Fatalf("backward, the view holds %v, want %v", got, want)
	}
}

func (m *machine) Check(t *rapid.T) {
	if err := m.h.Store.Err(); err != nil {
		t.Fatal(err)
	}
}

func sorted[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func keysOf[K, V any](entries iter.Seq2[K, V]) (keys []K) {
	for key := range entries {
		keys = append(keys, key)
	}
	return keys
}

func TestStoreMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{h: statestoretest.New(t, rapid.SampledFrom([]int64{1 << 10, 40 << 10, 8 << 20}).Draw(t, "memory"))}
		m.committed = model{cells: map[string]string{}, view: map[int64]string{}, timers: map[timer]bool{}}
		m.open()
		for range 4 {
			t.Repeat(rapid.StateMachineActions(m))
		}
		m.Compare(t)
		for timer := range m.model.timers {
			m.timers.Remove(timer.time, []byte(timer.key))
		}
		if got, want := m.h.Entries(), len(m.model.cells)+len(m.model.view); got != want {
			t.Fatalf("the changelog holds %d live entries, want %d", got, want)
		}
	})
}

func TestLargeValuesAreSplitAndLeaveNothingBehind(t *testing.T) {
	h := statestoretest.New(t, 8<<20)
	var id statestore.ScopeID
	value := func() statestore.Value[[]byte] {
		return statestore.NewValue(h.Store.Region(1).Scope(&id), "big", statestore.Bytes)
	}
	for _, step := range []struct{ size, entries int }{{5<<20 + 1, 7}, {2 << 20, 3}, {1 << 20, 1}, {3 << 20, 4}} {
		want := bytes.Repeat([]byte("0123456"), step.size)[:step.size]
		value().Set(want)
		if got := h.Entries(); got != step.entries {
			t.Errorf("%d bytes take %d entries, want %d", step.size, got, step.entries)
		}
		h.Rebuild()
		if got, _ := value().Get(); !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d others", step.size, len(got))
		}
		h.Evict()
	}
	value().Clear()
	if got := h.Entries(); got != 0 {
		t.Errorf("%d entries are left", got)
	}
	for _, change := range h.Changelog {
		if len(change.Value) > 1<<20+1 {
			t.Fatalf("a changelog record has %d bytes", len(change.Value))
		}
	}
}
