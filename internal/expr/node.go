package expr

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

// kindDuration exists only inside an expression. Its values are ints of milliseconds.
const kindDuration record.Kind = 255

var (
	nilType       = record.Type{}
	stringType    = record.Type{Kind: record.KindString}
	intType       = record.Type{Kind: record.KindInt}
	doubleType    = record.Type{Kind: record.KindDouble}
	boolType      = record.Type{Kind: record.KindBool}
	timestampType = record.Type{Kind: record.KindTimestamp}
	jsonType      = record.Type{Kind: record.KindJSON}
	durationType  = record.Type{Kind: kindDuration}

	null record.Value
)

type evaluator = func(record.Row) (record.Value, error)

// A node is a compiled part of an expression. Only typ and eval are always set.
type node struct {
	typ  record.Type
	eval evaluator

	isConstant bool
	value      record.Value

	isSlot bool
	slot   int
}

func slot(index int, t record.Type) *node {
	return &node{typ: t, isSlot: true, slot: index, eval: func(row record.Row) (record.Value, error) { return row[index], nil }}
}

func quote(text string) string { return fmt.Sprintf("%.60q", text) }
