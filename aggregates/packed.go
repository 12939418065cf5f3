package aggregates

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

// The most that a packed map holds, which bounds the cost of one insertion.
const (
	maxPackedEntries = 1024
	maxPackedBytes   = 16 << 10
)

// A packed is a small ordered map of bytes, in two allocations.
type packed struct {
	// data holds each entry in its stored form: the two lengths as varints, the
	// key and the value. A key in it is never overwritten.
	data  []byte
	slots []slot // in the order of their keys
	// size counts the bytes of data that slots point to.
	size int
}

// A slot has the offsets in data at which an entry's parts start and end.
type slot struct {
	// prefix orders most keys without a look at them.
	prefix                 uint64
	start, key, value, end uint16
}

func prefixOf(key []byte) (prefix uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	for _, b := range key {
		prefix = prefix<<8 | uint64(b)
	}
	return prefix << (64 - 8*len(key))
}

func (p *packed) key(i int) []byte   { return p.data[p.slots[i].key:p.slots[i].value] }
func (p *packed) value(i int) []byte { return p.data[p.slots[i].value:p.slots[i].end] }

func (p *packed) heap() int { return cap(p.data) + cap(p.slots)*int(unsafe.Sizeof(slot{})) }

// search returns the index of the first key at or above key.
func (p *packed) search(key []byte) (i int, found bool) {
	prefix := prefixOf(key)
	// New keys are often the highest. Otherwise this binary search finds the first prefix that is not
	// lower. It takes the borrow of a subtraction in place of a branch, which would be mispredicted half the time.
	i = len(p.slots)
	if i > 0 && p.slots[i-1].prefix >= prefix {
		i = 0
		for n := len(p.slots); n > 0; n /= 2 {
			_, below := bits.Sub64(p.slots[i+n/2].prefix, prefix, 0)
			i += int(below) * ((n + 1) / 2)
		}
	}
	switch {
	case i == len(p.slots) || p.slots[i].prefix != prefix:
		return i, false
	case i+1 == len(p.slots) || p.slots[i+1].prefix != prefix:
		order := bytes.Compare(p.key(i), key)
		return i + max(-order, 0), order == 0
	}
	skipped, found := slices.BinarySearchFunc(p.slots[i:], key, func(s slot, key []byte) int {
		return bytes.Compare(p.data[s.key:s.value], key)
	})
	return i + skipped, found
}

// firstWith returns the index of the first entry that has a value, which is not empty, and whose key starts with prefix.
func (p *packed) firstWith(prefix, value []byte) (i int, found bool) {
	if len(prefix) > 0 {
		i, _ = p.search(prefix)
	}
	// Comparing the last byte first rules out most entries cheaply.
	last := value[len(value)-1]
	data, slots := p.data, p.slots[i:]
	for ; ; i++ {
		skipped := slices.IndexFunc(slots, func(s slot) bool { return data[s.end-1] == last })
		if skipped < 0 {
			return 0, false
		}
		i += skipped
		slots = slots[skipped+1:]
		if bytes.Equal(p.value(i), value) {
			return i, bytes.HasPrefix(p.key(i), prefix)
		}
	}
}

// entrySize is the most that an entry adds to size.
func entrySize(key, value []byte) int { return len(key) + len(value) + 2*binary.MaxVarintLen16 }

func (p *packed) fits(key, value []byte) bool {
	return len(p.slots) < maxPackedEntries && p.size+entrySize(key, value) <= maxPackedBytes
}

func (p *packed) halfFull() bool {
	return 2*len(p.slots) >= maxPackedEntries || 2*p.size >= maxPackedBytes
}

// putAt sets an entry that fits, given what search returned for its key.
func (p *packed) putAt(i int, found bool, key, value []byte) {
	if found && len(p.value(i)) == len(value) {
		copy(p.value(i), value)
		return
	}
	if found {
		p.deleteAt(i)
	}
	if needed := entrySize(key, value); len(p.data)+needed > cap(p.data) {
		p.repack(max(2*(p.size+needed), 128))
	}
	start := len(p.data)
	p.data = binary.AppendUvarint(binary.AppendUvarint(p.data, uint64(len(key))), uint64(len(value)))
	p.data = append(append(p.data, key...), value...)
	end := len(p.data)
	valueStart := end - len(value)
	added := slot{prefixOf(key), uint16(start), uint16(valueStart - len(key)), uint16(valueStart), uint16(end)}
	p.slots = slices.Insert(p.slots, i, added)
	p.size += end - start
}

func (p *packed) deleteAt(i int) {
	p.size -= int(p.slots[i].end - p.slots[i].start)
	p.slots = slices.Delete(p.slots, i, i+1)
}

// repack moves the entries to new memory, and leaves the deleted ones behind.
func (p *packed) repack(capacity int) {
	data := make([]byte, 0, capacity)
	for i, s := range p.slots {
		shift := uint16(len(data)) - s.start
		data = append(data, p.data[s.start:s.end]...)
		p.slots[i] = slot{s.prefix, s.start + shift, s.key + shift, s.value + shift, s.end + shift}
	}
	p.data = data
	if p.slots == nil {
		p.slots = make([]slot, 0, 8)
	}
}

// appendTo appends size bytes.
func (p *packed) appendTo(dst []byte) []byte {
	for _, s := range p.slots {
		dst = append(dst, p.data[s.start:s.end]...)
	}
	return dst
}

func unpack(stored []byte) (packed, error) {
	if len(stored) > maxPackedBytes {
		return packed{}, errMalformed
	}
	p := packed{data: slices.Clip(bytes.Clone(stored)), size: len(stored)}
	for start := 0; start < len(stored); {
		keySize, n := binary.Uvarint(stored[start:])
		valueSize, m := binary.Uvarint(stored[start+max(n, 0):])
		key := start + n + m
		if n <= 0 || m <= 0 || max(keySize, valueSize, keySize+valueSize) > uint64(len(stored)-key) {
			return packed{}, errMalformed
		}
		end := key + int(keySize+valueSize)
		value := end - int(valueSize)
		p.slots = append(p.slots, slot{prefixOf(stored[key:value]), uint16(start), uint16(key), uint16(value), uint16(end)})
		start = end
	}
	return p, nil
}
