package logical

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
)

// An Aggregate keeps a running result for each group. Its output is the key, and then the Select's columns.
type Aggregate struct {
	// Key is empty if the whole stream is one group.
	Key []int
	// The Select's columns read a row of the key, and then the result of each call.
	Select Select
	// EveryChange emits at each change of the input, instead of at each commit.
	EveryChange bool
	// TTL is how long in event time a group outlives its newest row; zero is for ever. It needs insert-only input.
	TTL time.Duration
}

// A Select calls aggregate functions on a group's rows, and computes columns from their results.
type Select struct {
	// Calls are in the order of their stored accumulators.
	Calls   []Call
	Columns []Column
}

// A Call is one use of an aggregate function.
type Call struct {
	// Name is in lower case. Together with the arguments it must tell what Function does.
	Name     string
	Function aggregates.Function
	Args     []Expr
	// Where, unless zero, chooses the rows that the call sees.
	Where Expr
}

// Show spells the call.
func (c *Call) Show(input record.Schema) string {
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = arg.Show(input)
	}
	text := c.Name + "(" + strings.Join(args, ", ") + ")"
	if c.Where.Node != nil {
		text += " where " + c.Where.Show(input)
	}
	return text
}

func (s *Select) reads() []int {
	var columns []int
	for _, call := range s.Calls {
		columns = slices.Concat(columns, columnsOf(call.Args...), columnsOf(call.Where))
	}
	return columns
}

func (s *Select) describe(input record.Schema) string {
	calls := make([]string, len(s.Calls))
	for i := range s.Calls {
		calls[i] = s.Calls[i].Show(input)
	}
	return list(calls)
}

// Kind is "aggregate".
func (*Aggregate) Kind() string { return "aggregate" }

// GroupKey returns the Key.
func (a *Aggregate) GroupKey() []int { return a.Key }

// Reads lists the columns of the calls.
func (a *Aggregate) Reads() (columns []int, whole bool) { return a.Select.reads(), false }

func (a *Aggregate) derive(n *Node) Properties {
	in := n.Input()
	return Properties{
		Schema:    append(in.Fields(a.Key), schemaOf(a.Select.Columns)...),
		UpdatedBy: n,
		UniqueKey: UniqueKey{Known: true, Columns: firstColumns(len(a.Key))},
		Time:      in.Time.lost(n),
	}
}

func (a *Aggregate) describe(n *Node) string {
	emit := "on_commit"
	if a.EveryChange {
		emit = "every_change"
	}
	return fmt.Sprintf("%s %s, emit: %s", a.Select.describe(n.Input().Schema), groupText(n, a.Key), emit)
}

// A Rank keeps the first rows of each group: a top-N.
type Rank struct {
	Key     []int
	OrderBy []Order
	Limit   int
	// RankColumn, if set, names a last column for a row's position, from 1.
	RankColumn string
	// TTL is as an Aggregate's. It has no effect if the rank is PerWindow.
	TTL time.Duration
}

// An Order is one term of an ordering. Nulls come last in either direction.
type Order struct {
	Column     int
	Descending bool
}

// Kind is "top".
func (*Rank) Kind() string { return "top" }

// GroupKey returns the Key.
func (r *Rank) GroupKey() []int { return r.Key }

// Reads lists the columns of the ordering. Whole rows are stored.
func (r *Rank) Reads() (columns []int, whole bool) {
	for _, order := range r.OrderBy {
		columns = append(columns, order.Column)
	}
	return columns, true
}

// PerWindow reports whether each group is complete when a window of the input closes. It is then emitted once.
func (r *Rank) PerWindow(in *Node) bool {
	return !in.Updating() && len(shared(in.Time.WindowBounds, r.Key)) > 0
}

// OrderText spells the ordering.
func (r *Rank) OrderText(input record.Schema) string {
	terms := make([]string, len(r.OrderBy))
	for i, order := range r.OrderBy {
		terms[i] = input[order.Column].Name
		if order.Descending {
			terms[i] += " desc"
		}
	}
	return list(terms)
}

func (r *Rank) derive(n *Node) Properties {
	in := n.Input()
	out := Properties{Schema: in.Schema, Time: in.Time}
	if r.RankColumn != "" {
		out.Schema = append(slices.Clip(in.Schema), record.Field{Name: r.RankColumn, Type: record.Type{Kind: record.KindInt}})
		out.UniqueKey = UniqueKey{Known: true, Columns: append(slices.Clip(r.Key), len(in.Schema))}
	}
	if !r.PerWindow(in) {
		out.UpdatedBy = n
		out.Time = in.Time.lost(n)
	}
	return out
}

func (r *Rank) describe(n *Node) string {
	return fmt.Sprintf("the first %d in the order %s, %s", r.Limit, r.OrderText(n.Input().Schema), groupText(n, r.Key))
}

// A Dedup keeps one row for each key. Its input is insert-only.
type Dedup struct {
	Key      []int
	KeepLast bool
	// TTL is as an Aggregate's.
	TTL time.Duration
}

// Kind is "deduplicate".
func (*Dedup) Kind() string { return "deduplicate" }

// GroupKey returns the Key.
func (d *Dedup) GroupKey() []int { return d.Key }

// Reads reports that whole rows are passed on.
func (*Dedup) Reads() (columns []int, whole bool) { return nil, true }

// Keep is "first" or "last".
func (d *Dedup) Keep() string {
	if d.KeepLast {
		return "last"
	}
	return "first"
}

func (d *Dedup) derive(n *Node) Properties {
	in := n.Input()
	out := Properties{Schema: in.Schema, UniqueKey: UniqueKey{Known: true, Columns: d.Key}, Time: in.Time}
	if d.KeepLast {
		out.UpdatedBy = n
		out.Time = in.Time.lost(n)
	}
	return out
}

func (d *Dedup) describe(n *Node) string { return groupText(n, d.Key) + ", keep: " + d.Keep() }
