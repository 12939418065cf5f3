package aggregates

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Zeros and long keys make many prefixes equal.
func TestPackedFindsWhatASortedListDoes(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 0, 1, 0xFF}), 0, 11)
	rapid.Check(t, func(t *rapid.T) {
		var p packed
		var sorted [][]byte
		for _, key := range rapid.SliceOfN(keys, 20, 80).Draw(t, "keys") {
			want, held := slices.BinarySearchFunc(sorted, key, bytes.Compare)
			if got, found := p.search(key); got != want || found != held {
				t.Fatalf("%x is at %d, %t in %x; want %d, %t", key, got, found, sorted, want, held)
			}
			if p.putAt(want, held, key, nil); !held {
				sorted = slices.Insert(sorted, want, key)
			}
			if rapid.Bool().Draw(t, "stored") {
				p, _ = unpack(p.appendTo(nil))
			}
		}
	})
}
