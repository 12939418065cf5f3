package physical

import (
	"slices"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/record"
)

// mergeCalcs makes one calc of two, which moves the outer filter below the inner projection:
//
//	SELECT total FROM (SELECT price * 2 AS total, country FROM orders) WHERE country = 'NO'
//
// then computes the total only for Norway, and builds one row in place of two.
//
// The outer calc may read a computed column only once, so that no work is repeated and no expression
// grows exponentially over a chain of views. A filter that can fail is not joined to an earlier one, which
// may be what protects it: WHERE a / b > 1 on a view with WHERE b <> 0.
func mergeCalcs(r *rewriter, n *logical.Node) *logical.Node {
	outer := movable(n)
	if outer == nil {
		return nil
	}
	below := r.soleInput(n)
	if below == nil || movable(below) == nil {
		return nil
	}
	inner := movable(below)

	repeated := false
	reads := map[int]int{}
	inline := func(e logical.Expr) logical.Expr {
		if e.Node == nil || inner.Columns == nil {
			return e
		}
		return logical.Expr{Node: e.Substitute(func(column int) *expr.Node {
			value := inner.Columns[column].Value
			reads[column]++
			repeated = repeated || reads[column] > 1 && !trivial(value)
			return value.Node
		})}
	}
	columns := outer.Columns
	if columns == nil && inner.Columns != nil {
		columns = copies(below.Schema)
	}
	// The filter is judged with the columns that it reads in place, since those may be what can fail.
	filter := inline(outer.Filter).Node
	if inner.Filter.Node != nil && filter.CanFail() {
		return nil
	}
	merged := &logical.Calc{Filter: logical.Expr{Node: expr.And(inner.Filter.Node, filter)}}
	if columns != nil {
		merged.Columns = make([]logical.Column, len(columns))
	}
	for i, column := range columns {
		merged.Columns[i] = logical.Column{Name: column.Name, Value: inline(column.Value), EventTime: slices.Contains(n.Time.Columns, i)}
	}
	if repeated {
		return nil
	}
	return r.add(n, merged, below.Input())
}

// trivial reports whether an expression is only a column or a constant.
func trivial(e logical.Expr) bool {
	_, isColumn := e.Column()
	_, isConstant := e.Constant()
	return isColumn || isConstant
}

func copies(schema record.Schema) []logical.Column {
	columns := make([]logical.Column, len(schema))
	for i := range schema {
		columns[i] = logical.Copy(schema, i)
	}
	return columns
}
