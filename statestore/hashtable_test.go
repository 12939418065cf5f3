package statestore

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// Small tables wrap around at their end most often, and large ones grow and shrink most.
func TestHashTableFindsWhatAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, keys := range []int{6, 12, 50, 400} {
		var entries hashTable
		want := map[string]*entry{}
		for step := range 12 * 500 {
			e := &entry{key: strconv.Itoa(random.IntN(keys))}
			held, filling := want[e.key], step/2000%2 == 0
			switch adds := random.IntN(20) > 0 == filling; {
			case adds && held == nil:
				entries.add(e)
				want[e.key] = e
			case adds || held == nil:
				entries.remove(e) // It has only the key in common with one that is held.
			default:
				entries.remove(held)
				delete(want, e.key)
			}
			for n := range keys {
				if key := strconv.Itoa(n); entries.get([]byte(key)) != want[key] {
					t.Fatalf("with %d keys, after step %d, key %s has the wrong entry", keys, step, key)
				}
			}
			if entries.count != len(want) || len(entries.buckets) > max(16*len(want), minBuckets) {
				t.Fatalf("%d entries are counted as %d, in %d buckets", len(want), entries.count, len(entries.buckets))
			}
		}
	}
}

func TestRemovingFromANewTableLeavesItEmpty(t *testing.T) {
	var entries hashTable
	entries.remove(&entry{key: "absent"})
	if entries.count != 0 {
		t.Fatalf("the table counts %d entries", entries.count)
	}
}
