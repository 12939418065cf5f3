package bench_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/bench"
)

// digestOf takes keys and values in turn. An empty value is a tombstone.
func digestOf(t *testing.T, upsert bool, records ...string) bench.Digest {
	t.Helper()
	table := bench.NewTable([]string{"day", "bids"}, upsert)
	for record := range slices.Chunk(records, 2) {
		if err := table.Apply([]byte(record[0]), append([]byte(nil), record[1]...)); err != nil {
			t.Fatal(err)
		}
	}
	return table.Digest
}

func TestTablesCompareByValue(t *testing.T) {
	const row, other = `{"day":1704067200000,"bids":20}`, `{"day":1704067200000,"bids":21}`
	want := digestOf(t, false, "", row)
	for name, c := range map[string]struct {
		got  bench.Digest
		same bool
	}{
		"Mullion's time":    {digestOf(t, false, "k", `{"bids":20,"day":"2024-01-01T00:00:00.000Z"}`), true},
		"Flink's time":      {digestOf(t, false, "", `{"day":"2024-01-01T00:00:00","bids":2.0E1}`), true},
		"replaced":          {digestOf(t, true, "a", other, "a", row), true},
		"deleted":           {digestOf(t, true, "a", row, "b", other, "b", ""), true},
		"another value":     {digestOf(t, false, "", other), false},
		"swapped columns":   {digestOf(t, false, "", `{"bids":1704067200000,"day":20}`), false},
		"a repeated window": {digestOf(t, false, "a", row, "a", row), false},
	} {
		if (c.got == want) != c.same {
			t.Errorf("%s: got %v beside %v", name, c.got, want)
		}
	}
}

func TestTableRefusesOtherRows(t *testing.T) {
	for _, value := range []string{``, `{"day":1}`, `{"day":1,"bids":null}`, `{"day":"soon","bids":1}`, `{"day":1,"bids":1,"more":1}`} {
		if bench.NewTable([]string{"day", "bids"}, false).Apply(nil, []byte(value)) == nil {
			t.Errorf("%q was accepted", value)
		}
	}
}

func TestAThirdOfChangesRetractALiveBid(t *testing.T) {
	live, retractions := map[bench.Bid]bool{}, 0
	for bid := range (bench.Stream{Shape: bench.Retracting, Size: 9000}).All() {
		retracts := bid.Retracts
		bid.Retracts = false
		if live[bid] != retracts {
			t.Fatalf("%+v: live %t, retracted %t", bid, live[bid], retracts)
		}
		if live[bid] = !retracts; retracts {
			retractions++
		}
	}
	if retractions != 3000 {
		t.Errorf("%d retractions", retractions)
	}
}

func TestOneKeyHasHalfOfTheBids(t *testing.T) {
	for shape, want := range map[bench.Shape]int{bench.UniformKeys: 0, bench.OneKey: 5} {
		counts, most := map[int64]int{}, 0
		for bid := range (bench.Stream{Shape: shape, Size: 10_000}).All() {
			counts[bid.Bidder]++
			most = max(most, counts[bid.Bidder])
		}
		if tenths := (most + 500) / 1000; tenths != want {
			t.Errorf("%s: the busiest bidder has %d of 10000 bids", shape, most)
		}
	}
}

func TestClosingBidsReachEveryPartition(t *testing.T) {
	partitioner, reached := kgo.StickyKeyPartitioner(nil).ForTopic("bids"), map[int]bool{}
	for bid := range (bench.Stream{}).Closing(0) {
		reached[partitioner.Partition(bench.Plain.Record("bids", bid), bench.Partitions)] = true
	}
	if len(reached) != bench.Partitions {
		t.Errorf("they reach only %v", reached)
	}
}
