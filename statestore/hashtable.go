package statestore

import "hash/maphash"

// A hashTable finds cached entries by key. Unlike a Go map it holds no second
// pointer to each key for the collector to follow, removes an entry without
// reading any other, and shrinks. Its zero value is empty.
type hashTable struct {
	// buckets are probed in order from a key's hash. Their number is a power of two.
	buckets []bucket
	count   int
}

type bucket struct {
	hash  uint64
	entry *entry
}

const minBuckets = 8

// hashSeed is random, so that no input can be chosen to collide.
var hashSeed = maphash.MakeSeed()

func (t *hashTable) mask() uint64 { return uint64(len(t.buckets) - 1) }

func (t *hashTable) get(key []byte) *entry {
	if t.count == 0 {
		return nil
	}
	hash := maphash.Bytes(hashSeed, key)
	for i := hash; ; i++ {
		if b := t.buckets[i&t.mask()]; b.entry == nil || b.hash == hash && b.entry.key == string(key) {
			return b.entry
		}
	}
}

// add takes an entry whose key the table lacks.
func (t *hashTable) add(e *entry) {
	t.count++
	if 4*t.count > 3*len(t.buckets) {
		t.resize(max(2*len(t.buckets), minBuckets))
	}
	t.place(bucket{maphash.String(hashSeed, e.key), e})
}

func (t *hashTable) place(b bucket) {
	i := b.hash
	for t.buckets[i&t.mask()].entry != nil {
		i++
	}
	t.buckets[i&t.mask()] = b
}

// remove does nothing if the table lacks the entry.
func (t *hashTable) remove(e *entry) {
	if t.count == 0 {
		return
	}
	mask := t.mask()
	hole := maphash.String(hashSeed, e.key)
	for ; t.buckets[hole&mask].entry != e; hole++ {
		if t.buckets[hole&mask].entry == nil {
			return
		}
	}
	// A search stops at a hole, so each bucket that was pushed past it moves back.
	for i := hole + 1; t.buckets[i&mask].entry != nil; i++ {
		if b := t.buckets[i&mask]; (i-b.hash)&mask >= i-hole {
			t.buckets[hole&mask] = b
			hole = i
		}
	}
	t.buckets[hole&mask] = bucket{}
	t.count--
	if 16*t.count < len(t.buckets) && len(t.buckets) > minBuckets {
		t.resize(len(t.buckets) / 2)
	}
}

func (t *hashTable) resize(size int) {
	old := t.buckets
	t.buckets = make([]bucket, size)
	for _, b := range old {
		if b.entry != nil {
			t.place(b)
		}
	}
}
