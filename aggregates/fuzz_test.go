package aggregates_test

import (
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
)

// FuzzDecode checks that any bytes are either refused, or give a group that can
// be used, and stored again with the same result.
func FuzzDecode(f *testing.F) {
	h, all := statestoretest.New(f, 1<<20), usages()
	sets := make([]*aggregates.Set, len(all))
	for i, u := range all {
		sets[i] = aggregates.NewSet(h.Store.Region(1), u.calls(f), nil)
		var g aggregates.Group
		for n, x := range samples[u.x][:len(samples[u.x])/2] {
			must(f, sets[i].Accumulate(&g, record.Row{x, record.Int(1)}, uint64(n)))
		}
		f.Add(uint16(i), sets[i].Append(nil, &g))
	}
	f.Fuzz(func(t *testing.T, which uint16, stored []byte) {
		u, set := all[int(which)%len(all)], sets[int(which)%len(all)]
		var g, again aggregates.Group
		if (groupCodec{set}).Decode(stored, &g) != nil {
			return
		}
		if set.Size(&g) > 1<<16+4*len(stored) {
			t.Fatalf("%v: %d bytes became %d", u, len(stored), set.Size(&g))
		}
		must(t, groupCodec{set}.Decode(set.Append(nil, &g), &again))
		if !aggregates.Inline(u.calls(t)) {
			return // its scope may be that of any other function
		}
		if got, want := resultOf(t, set, &again), resultOf(t, set, &g); !got.Equal(want) {
			t.Fatalf("%v: stored again, %v became %v", u, want, got)
		}
		must(t, set.Accumulate(&g, record.Row{samples[u.x][1], record.Int(1)}, 1))
		must(t, set.Merge(&g, &again))
		resultOf(t, set, &g)
	})
}
