package statestore

import (
	"bytes"
	"unsafe"

	"github.com/tidwall/btree"
)

// An entry is the cached state of one key. It overrides Pebble's.
type entry struct {
	key   string
	space *space
	// The value is the object if there is one, and otherwise raw, which is never modified.
	object object
	raw    []byte
	// committed is the stored form that Pebble has yet to get, while pending.
	committed []byte
	// size is the memory that it takes, of which derived is for what is not stored.
	size, derived int32

	live bool // false: deleted
	// An entry stays in the cache while it is dirty, frozen or pending.
	dirty, frozen, pending bool
	// Whether the changelog and Pebble may hold a value, and so need a tombstone.
	inChangelog, inPebble bool
	// queued is set while the entry is in the store's queue for eviction.
	queued, recentlyUsed bool
	// shortKey holds the bytes of most keys, which spares each lookup and each collection a cache miss.
	shortKey [24]byte
}

// An object is a decoded value.
type object interface {
	appendTo(dst []byte) []byte
	size() (stored, derived int)
}

// entryOverhead adds an entry's share of the hash table, the tree and the lists.
const entryOverhead = int(unsafe.Sizeof(entry{})) + 72

func (e *entry) pinned() bool { return e.dirty || e.frozen || e.pending }

// A space is one collection: the keys that share a region and a tag.
//
// A key is cold if Pebble has it and the cache has not. Only eviction makes
// one, so the space can tell where none are, and spares most reads of Pebble.
type space struct {
	store       *Store
	prefix, end string
	entries     table
	// tree has the live entries in order, if the space can be scanned.
	tree *btree.Map[string, *entry]
	// shape changes whenever a cursor's look-ahead may have missed something.
	version uint64

	coldMax string // no greater key is cold
	gaps    gaps   // nor is any in these
	missed  []byte // nor this one, which was just looked up
}

func (r Region) space(tag byte) *space {
	s, id := r.store, [2]byte{r.step, tag}
	sp := s.spaces[id]
	if sp == nil {
		sp = &space{store: s, prefix: string(id[:]), end: prefixEnd(id[:])}
		if it := s.diskRange(sp.prefix, sp.end); it != nil && s.positioned(it, it.Last()) {
			sp.coldMax = string(it.Key()[len(s.prefix):])
		}
		s.spaces[id] = sp
	}
	return sp
}

func (sp *space) tag() byte { return sp.prefix[1] }

// ordered makes the space one that can be scanned, from now on, and returns it.
func (sp *space) ordered() *space {
	if sp.tree != nil {
		return sp
	}
	sp.tree = new(btree.Map[string, *entry])
	for _, b := range sp.entries.buckets {
		if b.entry != nil && b.entry.live {
			sp.tree.Set(b.entry.key, b.entry)
		}
	}
	return sp
}

// fullKey puts the prefix before key, in a buffer that lasts until the next call.
func (sp *space) fullKey(key []byte) []byte {
	s := sp.store
	s.key = append(append(s.key[:0], sp.prefix[0], sp.prefix[1]), key...)
	return s.key
}

// find returns the live entry of a key, which it loads if need be, or nil.
func (sp *space) find(key []byte) *entry {
	if e := sp.lookUp(key); e != nil && e.live {
		return e
	}
	return nil
}

// findOrAdd returns the entry of a key. If that is not live, the caller must set it.
func (sp *space) findOrAdd(key []byte) *entry {
	if e := sp.lookUp(key); e != nil {
		return e
	}
	sp.missed = sp.missed[:0]
	return sp.add(key)
}

// lookUp returns nil if neither the cache nor Pebble has the key.
func (sp *space) lookUp(key []byte) *entry {
	if e := sp.entries.get(key); e != nil {
		sp.store.hits++
		e.recentlyUsed = e.live
		return e
	}
	if !sp.maybeCold(key) {
		sp.store.hits++
		return nil
	}
	raw, found := sp.store.diskGet(key)
	if !found {
		sp.missed = append(sp.missed[:0], key...)
		return nil
	}
	return sp.load(key, raw)
}

func (sp *space) maybeCold(key []byte) bool {
	return string(key) <= sp.coldMax && !bytes.Equal(key, sp.missed)
}

// load caches a cold entry.
func (sp *space) load(key, raw []byte) *entry {
	e := sp.add(key)
	e.raw, e.live, e.inChangelog, e.inPebble = raw, true, true, true
	if sp.tree != nil {
		sp.tree.Set(e.key, e)
	}
	e.measure()
	sp.store.memory.evictable.add(e)
	return e
}

// entryForWrite returns the cached entry of a key, live or not. It does not read Pebble.
func (sp *space) entryForWrite(key []byte) *entry {
	if e := sp.entries.get(key); e != nil {
		return e
	}
	cold := sp.maybeCold(key)
	e := sp.add(key)
	e.inChangelog, e.inPebble, sp.missed = cold, cold, sp.missed[:0]
	return e
}

func (sp *space) add(key []byte) *entry {
	e := &entry{space: sp}
	own := append(e.shortKey[:0], key...)
	e.key = unsafe.String(unsafe.SliceData(own), len(own))
	sp.entries.add(e)
	return e
}

func (sp *space) put(key, raw []byte, value object) { sp.entryForWrite(key).set(raw, value) }

// set gives the entry a value: the object if there is one, and otherwise raw.
func (e *entry) set(raw []byte, value object) {
	if sp := e.space; !e.live && sp.tree != nil {
		sp.tree.Set(e.key, e)
		sp.version++
	}
	e.raw, e.object, e.live = raw, value, true
	e.measure()
	e.markDirty()
}

func (sp *space) delete(key []byte) {
	e := sp.entries.get(key)
	switch {
	case e == nil && sp.maybeCold(key):
		e = sp.entryForWrite(key)
	case e == nil || !e.live:
		return
	case sp.tree != nil:
		sp.tree.Delete(e.key)
	}
	e.raw, e.object, e.live = nil, nil, false
	e.measure()
	e.markDirty()
}

// markDirty puts the entry in the current epoch.
func (e *entry) markDirty() {
	if !e.dirty {
		s := e.space.store
		e.dirty = true
		s.dirty = append(s.dirty, e)
		s.memory.dirty += int64(e.size)
		s.memory.derived += int64(e.derived)
	}
}

// measure brings the entry's share of the memory accounts up to date.
func (e *entry) measure() {
	stored, derived := len(e.raw), 0
	if e.object != nil {
		stored, derived = e.object.size()
	}
	size := entryOverhead + len(e.key) + stored + derived
	m, growth := &e.space.store.memory, int64(size)-int64(e.size)
	m.cached += growth
	if e.dirty {
		m.dirty += growth
		m.derived += int64(derived) - int64(e.derived)
	}
	e.size, e.derived = int32(size), int32(derived)
}

// uncacheIfUnused forgets a deleted entry once nothing depends on it.
func (e *entry) uncacheIfUnused() {
	if !e.live && !e.pinned() {
		e.uncache()
	}
}

func (e *entry) uncache() {
	e.space.entries.remove(e)
	e.space.store.memory.cached -= int64(e.size)
}

// evict makes a live entry that is not pinned cold.
func (e *entry) evict() {
	sp := e.space
	e.uncache()
	// Whoever keeps the key keeps the entry.
	e.raw, e.object = nil, nil
	sp.coldMax = max(sp.coldMax, e.key)
	if sp.tree != nil {
		sp.tree.Delete(e.key)
		sp.gaps.exclude(e.key)
		sp.version++
	}
}

// prefixEnd returns the least key above all that start with prefix.
func prefixEnd(prefix []byte) string {
	last := len(prefix) - 1
	for prefix[last] == 0xFF {
		last--
	}
	return string(prefix[:last]) + string([]byte{prefix[last] + 1})
}

// successor returns the least key above key.
func successor(key string) string { return key + "\x00" }

// bytesOf returns the bytes of s, which must not be modified.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
