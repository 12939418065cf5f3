package statestore

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/spare"
)

// A keyHead has the first bytes of an entry's key. Sorting these side by side
// spares each comparison two cache misses, and each swap a write barrier.
type keyHead struct {
	high, low uint64
	index     int
}

var spareHeads spare.Lists[keyHead]

func inKeyOrder(entries []*entry) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		heads := spareHeads.Take(len(entries))
		for i, e := range entries {
			var head [16]byte
			copy(head[:], e.key)
			heads = append(heads, keyHead{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:]), i})
		}
		defer spareHeads.Give(heads)
		slices.SortFunc(heads, func(a, b keyHead) int {
			switch {
			case a.high != b.high:
				return cmp.Compare(a.high, b.high)
			case a.low != b.low:
				return cmp.Compare(a.low, b.low)
			}
			return strings.Compare(entries[a.index].key, entries[b.index].key)
		})
		for _, head := range heads {
			if !yield(entries[head.index]) {
				return
			}
		}
	}
}
