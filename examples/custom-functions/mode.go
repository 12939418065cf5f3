package main

import (
	"errors"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// mode is an aggregate function: the most frequent value, or the lowest of several.
type mode struct{}

func newMode(call aggregates.Signature) (aggregates.Function, error) {
	if len(call.Args) != 1 {
		return aggregates.Function{}, errors.New("takes one argument")
	}
	return aggregates.Define(call.Args[0].Type, mode{}), nil
}

func counts(state statestore.Scope) statestore.MapView[record.Value, int64] {
	return statestore.NewMapView(state, "counts", statestore.Values, statestore.Int64s)
}

// ranking is ordered by minus the count and then the value, so that the result needs no scan.
func ranking(state statestore.Scope) statestore.MapView[record.Row, struct{}] {
	return statestore.NewMapView(state, "ranking", statestore.Rows, statestore.Nothing)
}

func add(state statestore.Scope, value record.Value, change int64) {
	if value.IsNull() {
		return
	}
	n, _ := counts(state).Get(value)
	ranking(state).Delete(record.Row{record.Int(-n), value})
	if n += change; n <= 0 {
		counts(state).Delete(value)
		return
	}
	counts(state).Put(value, n)
	ranking(state).Put(record.Row{record.Int(-n), value}, struct{}{})
}

func (mode) Accumulate(state statestore.Scope, args []record.Value, _ uint64) error {
	add(state, args[0], 1)
	return nil
}

func (mode) Retract(state statestore.Scope, args []record.Value) error {
	add(state, args[0], -1)
	return nil
}

func (mode) Merge(into, from statestore.Scope) error {
	for value, n := range counts(from).All() {
		add(into, value, n)
	}
	return nil
}

func (mode) Result(state statestore.Scope) (record.Value, error) {
	if best, _, ok := ranking(state).First(); ok {
		return best[1], nil
	}
	return record.Value{}, nil
}
