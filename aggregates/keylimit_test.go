package aggregates_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// Whatever CheckKeys lets through must fit the store, even with the longest arrival number.
func TestCheckKeysRefusesWhatTheStoreWould(t *testing.T) {
	const stringOverhead = 3 // a tag and two bytes at the end
	text := func(storedSize int) record.Value {
		return record.String(strings.Repeat("x", storedSize-stringOverhead))
	}
	const limit = statestore.MaxKeyBytes
	short := text(10)
	for _, c := range []struct {
		name     string
		row      record.Row
		updating bool
		excluded bool
		refused  bool
	}{
		{name: "max", row: record.Row{text(limit)}, updating: true},
		{name: "max", row: record.Row{text(limit + 1)}, updating: true, refused: true},
		{name: "max", row: record.Row{text(limit + 1)}, updating: true, excluded: true},
		{name: "max", row: record.Row{text(limit + 1)}},
		{name: "min", row: record.Row{record.String(strings.Repeat("\x00", limit/2))}, updating: true, refused: true},
		{name: "count_distinct", row: record.Row{text(limit + 1)}, updating: true},
		{name: "last_value", row: record.Row{text(limit + 1), short}, updating: true},
		{name: "last_value", row: record.Row{short, text(limit - 19)}, updating: true},
		{name: "last_value", row: record.Row{short, text(limit - 18)}, updating: true, refused: true},
		{name: "last_value", row: record.Row{{}, text(limit)}, updating: true},
	} {
		signature := aggregates.Signature{Updating: c.updating}
		call := aggregates.Call{Where: func(record.Row) bool { return !c.excluded }}
		for i := range c.row {
			signature.Args = append(signature.Args, aggregates.Argument{Type: stringType})
			call.Args = append(call.Args, field(i))
		}
		var err error
		call.Function, err = aggregates.Lookup(c.name, signature)
		must(t, err)
		store := statestoretest.New(t, 64<<20).Store
		set := aggregates.NewSet(store.Region(1), []aggregates.Call{call}, nil)
		checked := set.CheckKeys(c.row)
		must(t, set.Accumulate(new(aggregates.Group), c.row, 1<<63))
		if errors.Is(checked, statestore.ErrKeyTooLong) != c.refused || (store.Err() != nil) != c.refused {
			t.Errorf("%s of %d bytes: CheckKeys returned %v, and the store has %v", c.name, c.row.Size(), checked, store.Err())
		}
	}
}

func TestArrayAggNamesTheFieldsOfRows(t *testing.T) {
	u := usage{name: "array_agg", x: record.RowOf(record.Schema{{Name: "id", Type: intType}})}
	set := aggregates.NewSet(statestoretest.New(t, 1<<20).Store.Region(1), u.calls(t), nil)
	var g aggregates.Group
	must(t, set.Accumulate(&g, record.Row{record.NestedRow(record.Int(7))}, 1))
	if got := resultOf(t, set, &g).Text(); got != `[{"id":7}]` {
		t.Errorf("got %s", got)
	}
}
