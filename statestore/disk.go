package statestore

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mullion/mullion/record"
)

// The first byte of a stored value is its layout shifted left by one, plus inParts if the value is too large
// for one record. The layout lets a later release change what a cell holds and migrate each cell as it reads it.
const (
	currentLayout = 0
	inParts       = 1
)

// partSize keeps a changelog record far below its topic's limit.
const partSize = 1 << 20

// diskGet reads the value of a cold key.
func (s *Store) diskGet(key []byte) (value []byte, found bool) {
	s.db.misses.Add(1)
	if s.points == nil {
		// Unlike Get, an iterator can use the bottom level's bloom filters.
		s.points = s.newIterator(&pebble.IterOptions{UseL6Filters: true})
		if s.points == nil {
			return nil, false
		}
	}
	s.diskKey = append(append(s.diskKey[:0], s.prefix...), key...)
	if !s.positioned(s.points, s.points.SeekPrefixGE(s.diskKey)) {
		return nil, false
	}
	return s.valueAt(s.points, key), s.err == nil
}

// diskRange returns an iterator over [from, to), or nil after a failure.
func (s *Store) diskRange(from, to string) *pebble.Iterator {
	s.db.misses.Add(1)
	if s.ranges == nil {
		s.ranges = s.newIterator(nil)
		if s.ranges == nil {
			return nil
		}
	}
	s.diskKey = append(append(s.diskKey[:0], s.prefix...), from...)
	s.diskBound = append(append(s.diskBound[:0], s.prefix...), to...)
	s.ranges.SetBounds(s.diskKey, s.diskBound)
	return s.ranges
}

func (s *Store) newIterator(options *pebble.IterOptions) *pebble.Iterator {
	it, err := s.disk.NewIter(options)
	s.fail(err)
	return it
}

// positioned passes on the result of moving an iterator, and notes why it failed.
func (s *Store) positioned(it *pebble.Iterator, valid bool) bool {
	if !valid {
		s.fail(it.Error())
	}
	return valid
}

// closeIterators lets Pebble free the memtables and files that they hold.
func (s *Store) closeIterators() {
	for _, it := range [...]*pebble.Iterator{s.points, s.ranges} {
		if it != nil {
			s.fail(it.Close())
		}
	}
	s.points, s.ranges = nil, nil
}

// valueAt copies the value under an iterator, and joins its parts.
func (s *Store) valueAt(it *pebble.Iterator, key []byte) []byte {
	stored, err := it.ValueAndErr()
	if err != nil {
		s.fail(err)
		return nil
	}
	r := record.NewReader(stored)
	header := r.Byte()
	if layout := header >> 1; layout != currentLayout {
		s.fail(fmt.Errorf("the state entry %.64q is %w: layout %d, not %d", key, ErrNewerFormat, layout, currentLayout))
		return nil
	}
	if header&inParts == 0 {
		return bytes.Clone(r.Rest())
	}
	var value []byte
	for part := range r.Uint() {
		e := s.parts.find(s.partKey(key, part))
		if e == nil {
			s.fail(fmt.Errorf("%w: the entry %.64q lacks part %d", errCorrupt, key, part))
			return nil
		}
		value = append(value, e.raw...)
	}
	return value
}

// storeParts moves a large value to entries of its own, deletes those that an
// earlier value of the key had beyond them, and returns how many there are now.
func (s *Store) storeParts(key string, value []byte) (parts uint64) {
	if len(value) > partSize {
		for ; len(value) > 0; parts++ {
			n := min(len(value), partSize)
			s.parts.put(s.partKey(bytesOf(key), parts), bytes.Clone(value[:n]), nil)
			value = value[n:]
		}
	}
	if s.parts.entries.count > 0 || s.parts.coldMax != "" {
		for stale := parts; s.parts.find(s.partKey(bytesOf(key), stale)) != nil; stale++ {
			s.parts.delete(s.partKey(bytesOf(key), stale))
		}
	}
	return parts
}

func (s *Store) partKey(key []byte, part uint64) []byte {
	partKey := record.AppendUint(record.AppendBytes([]byte(s.parts.prefix), key), part)
	if len(partKey) > maxChangelogKey && !s.hasAlias(partKey) {
		// The entry has a long key from format version 1, and its value has outgrown the parts that it had then.
		return s.partKey(aliasOf(key), part)
	}
	return partKey
}
