package simulate

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/load"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// The second aggregate sees the corrections of the first in an order that depends on its partitions.
const regrouped = `
name: x
source: {topics: [in], fields: {user: int, n: int}}
steps:
  - aggregate: {group_by: [user], select: {total: sum(n)}}
  - map: {size: total % 3}
  - aggregate: {group_by: [size], emit: every_change, select: {users: count(), total: sum(total)}}
sinks: [{topic: out, changelog: upsert}]
`

func TestEveryInterleavingOfShufflePartitionsEndsInTheSameTable(t *testing.T) {
	p, _, err := load.Plan("p.yaml", []byte(regrouped), logical.Functions{})
	if err != nil {
		t.Fatal(err)
	}
	const records, users = 60, 10
	totals := make([]int, users)
	for n := range records {
		totals[n*n%users] += n
	}
	want := map[string]string{}
	for size := range 3 {
		count, sum := 0, 0
		for user, total := range totals {
			if seen := slices.Contains([]int{0, 1, 4, 5, 6, 9}, user); seen && total%3 == size { // the last digits of squares
				count++
				sum += total
			}
		}
		if count > 0 {
			want[fmt.Sprintf(`{"size":%d}`, size)] = fmt.Sprintf(`{"size":%d,"users":%d,"total":%d}`, size, count, sum)
		}
	}

	histories := map[string]bool{}
	for seed := range uint64(8) {
		table, history := map[string]string{}, ""
		collect := func(m engine.Message) error {
			history += string(m.Value)
			table[string(m.Key)] = string(m.Value)
			if m.Value == nil {
				delete(table, string(m.Key))
			}
			return nil
		}
		db, err := statestore.Open("", statestore.Options{Memory: 8 << 20, FS: vfs.NewMem()})
		if err != nil {
			t.Fatal(err)
		}
		r, err := NewRunner(Setup{
			Plan: p, Partitions: Partitions(p), Order: rand.New(rand.NewPCG(seed, 0)), DB: db, Logger: slog.New(slog.DiscardHandler), Output: collect,
		})
		for n := 0; n < records && err == nil; n++ {
			err = r.Send(&kafka.Record{Topic: "in", Timestamp: record.MinTimestamp, Value: fmt.Appendf(nil, `{"user":%d,"n":%d}`, n*n%users, n)})
			if n%7 == 0 && err == nil {
				err = r.Restart()
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(r.Finish(true), r.Close(), db.Close()); err != nil {
			t.Fatal(err)
		}
		if !maps.Equal(table, want) {
			t.Errorf("seed %d gave %v, want %v", seed, table, want)
		}
		histories[history] = true
	}
	if len(histories) == 1 {
		t.Error("every seed gave the same order")
	}
}
