package sql

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
	"github.com/mullion/mullion/windowing"
)

// A grouping turns a GROUP BY into three steps: a calc of its keys and of the arguments of its aggregate calls, the
// aggregation, and a calc of SELECT and HAVING. No expression stands in the aggregation itself, since only a calc
// can send a row whose expression fails to on_bad_record.
//
// The aggregation gives the keys; then a window's start and end, if there is one; then the result of each call.
type grouping struct {
	*analyser
	// input binds expressions over the rows that are grouped.
	input *scope
	at    syntax.Node
	// cause is what the script calls the grouping.
	cause string
	keys  []column
	calls []aggregateCall
	// invalid is set once a mistake in a key has been reported.
	invalid bool

	// window, if set, closes the groups. parts lists those of its parts that are keys.
	window *window
	parts  []windowPart
	// legacy is the call in GROUP BY that gave the window, if one did.
	legacy *syntax.Call
	// fired is the window as the results show it.
	fired *window

	// aggregating remembers which expressions hold an aggregate call or a window's bound.
	aggregating map[syntax.Expr]bool
	// deferring remembers the answers of readsDeferred.
	deferring map[syntax.Expr]bool
}

func (s *scope) newGrouping(at syntax.Node, cause string) *grouping {
	return &grouping{
		analyser: s.analyser, input: s, at: at, cause: cause,
		aggregating: map[syntax.Expr]bool{}, deferring: map[syntax.Expr]bool{},
	}
}

func (s *scope) isGrouped(q *syntax.Select) bool {
	g := s.newGrouping(q, "")
	return q.Group != nil || q.Having != nil ||
		slices.ContainsFunc(q.Items, func(item syntax.SelectItem) bool { return g.aggregates(item.Expr) })
}

func (g *grouping) aggregates(e syntax.Expr) bool {
	found, known := g.aggregating[e]
	if !known {
		if call, isCall := e.(*syntax.Call); isCall {
			_, _, isBound := groupWindowBound(call)
			found = g.isAggregate(call) || isBound && g.legacy != nil
		}
		found = found || slices.ContainsFunc(syntax.Operands(e), g.aggregates)
		g.aggregating[e] = found
	}
	return found
}

func (s *scope) groupedSelect(q *syntax.Select) relation {
	g := s.newGrouping(q, "the aggregation")
	if q.Group != nil {
		g = s.newGrouping(*q.Group, "the GROUP BY")
	}
	if len(q.GroupBy) > maxColumns {
		s.report(g.at, "GROUP BY has more than %d keys, the limit", maxColumns)
		return relation{}
	}
	var keys []column
	for _, e := range q.GroupBy {
		if call, isWindow := groupWindowOf(e); isWindow {
			g.useGroupWindow(call)
		} else if c, isColumn := s.wholeColumn(e); isColumn {
			c.item = e
			keys = append(keys, c)
		} else {
			keys = append(keys, column{name: fmt.Sprintf("$key%d", len(keys)), value: s.storable(e, s.bind(e))})
		}
	}
	g.useKeys(keys)

	output := s.newScope(s.from)
	output.group = g
	columns := output.selectItems(q.Items)
	var having value
	if q.Having != nil {
		having = output.condition(q.Having, "HAVING")
	}
	node := g.build()
	if q.Having != nil {
		node = s.filter(q.Having, node, having)
	}
	return s.relationOf(q, node, columns)
}

// distinct groups by all the columns.
func (a *analyser) distinct(at syntax.Node, r relation) relation {
	if r.unknown() {
		return r
	}
	g := a.newScope(r).newGrouping(at, "the SELECT DISTINCT")
	g.useKeys(r.columns)
	columns := make([]column, len(r.columns))
	for i, c := range r.columns {
		columns[i] = g.key(at, c)
	}
	return a.compute(at, g.build(), columns)
}

func (g *grouping) useGroupWindow(call *syntax.Call) {
	if g.legacy != nil {
		g.report(call, "GROUP BY takes one window")
		g.invalid = true
		return
	}
	g.legacy = call
	g.window = g.input.groupWindow(call)
	g.invalid = g.invalid || g.window == nil
}

// useKeys takes the keys of the grouping. As in Flink, it is a window's if they hold both of its bounds.
func (g *grouping) useKeys(keys []column) {
	for _, start := range keys {
		isEnd := func(c column) bool { return c.window == start.window && c.part == windowEnd }
		if g.legacy == nil && start.part == windowStart && slices.ContainsFunc(keys, isEnd) {
			g.window = start.window
		}
	}
	if g.window != nil {
		g.fired = &window{kind: g.window.kind, eventTime: g.window.eventTime, fired: true}
	}
	for _, key := range keys {
		if g.window != nil && key.window == g.window && !g.window.fired {
			g.parts = append(g.parts, key.part)
			continue
		}
		key.value = g.valueOf(key.position(g.at), key)
		if key.invalid() {
			g.invalid = true
		} else if g.keyIndex(key.value) < 0 {
			g.keys = append(g.keys, key)
		}
	}
}

func (g *grouping) keyIndex(v value) int {
	return slices.IndexFunc(g.keys, func(key column) bool { return key.equal(v) })
}

// firstResult is the position of the first call's result in the rows of the aggregation.
func (g *grouping) firstResult() int {
	if g.window != nil {
		return len(g.keys) + 2
	}
	return len(g.keys)
}

// result returns the value of an expression that the aggregation gives, or that is constant. It reports false for
// one that is computed from its operands.
func (g *grouping) result(e syntax.Expr) (value, bool) {
	if c, isPart := g.windowColumn(e); isPart {
		return c.value, true
	}
	if call, isCall := e.(*syntax.Call); isCall && g.isAggregate(call) {
		return g.aggregate(call), true
	}
	if c, isColumn := g.input.wholeColumn(e); isColumn {
		return g.column(e, c), true
	}
	if g.aggregates(e) || g.readsDeferred(e) {
		return value{}, false
	}
	v := g.input.bind(e)
	if v.invalid() {
		return v, true
	}
	if _, isConstant := v.node.Constant(); isConstant {
		return v, true
	}
	if index := g.keyIndex(v); index >= 0 {
		return columnAt(index, v.typ), true
	}
	return value{}, false
}

// readsDeferred reports whether an expression reads a part of a window that its input has no value for.
func (g *grouping) readsDeferred(e syntax.Expr) bool {
	found, known := g.deferring[e]
	if !known {
		c, isColumn := g.input.wholeColumn(e)
		found = isColumn && c.deferred() || slices.ContainsFunc(syntax.Operands(e), g.readsDeferred)
		g.deferring[e] = found
	}
	return found
}

func (g *grouping) column(at syntax.Node, c column) value { return g.key(at, c).value }

// key returns a column of the input as the aggregation gives it, or refuses one that is not a key.
func (g *grouping) key(at syntax.Node, c column) column {
	result := column{name: c.name, item: c.item}
	if g.window != nil && c.window == g.window {
		result.window = g.fired
		result.part = c.part
	}
	index := -1
	if !c.invalid() {
		index = g.keyIndex(c.value)
	}
	switch {
	case result.window != nil && slices.Contains(g.parts, c.part):
		result.value = g.part(at, c.part)
	case index >= 0:
		result.value = columnAt(index, c.typ)
	case g.invalid, c.invalid() && !c.deferred():
		return column{name: c.name}
	default:
		g.report(at, "the column %s is neither in GROUP BY nor inside an aggregate function", quote(c.name))
		return column{name: c.name}
	}
	return result
}

func (g *grouping) part(at syntax.Node, part windowPart) value {
	return g.partOfBounds(at, g.window, part, columnAt(len(g.keys), instantType), columnAt(len(g.keys)+1, instantType))
}

// windowColumn returns the column that a call such as TUMBLE_START gives. g may be nil.
func (g *grouping) windowColumn(e syntax.Expr) (column, bool) {
	call, isCall := e.(*syntax.Call)
	if g == nil || g.legacy == nil || !isCall {
		return column{}, false
	}
	kind, part, isBound := groupWindowBound(call)
	if !isBound || g.window == nil {
		return column{}, isBound
	}
	args := g.input.bindAll(call.Args)
	if anyInvalid(args...) {
		return column{}, true
	}
	if kind != g.window.kind || !slices.EqualFunc(args, g.input.bindAll(g.legacy.Args), value.equal) {
		g.report(call, "%s must repeat the name and the arguments of the %s in GROUP BY", strings.ToUpper(call.Name), g.window.kind)
		return column{}, true
	}
	c := column{value: g.part(call, part)}
	if part == windowTime { // Flink does not take the bounds of this form for a window's
		c.window = g.fired
		c.part = part
	}
	return c, true
}

// build adds the nodes as far as the aggregation. It returns nil after a mistake.
func (g *grouping) build() *logical.Node {
	if g.invalid || g.input.from.node == nil {
		return nil
	}
	input, operand := g.operands()
	var key []int
	for _, c := range g.keys {
		index, _ := operand(c.value).Column()
		key = append(key, index)
	}
	firstCall := len(key)
	if g.window != nil {
		firstCall += windowing.SlotResults
	}
	var calls logical.Select
	for i, c := range g.calls {
		call := logical.Call{Name: c.name, Function: c.function, Where: operand(c.where)}
		for _, arg := range c.args {
			call.Args = append(call.Args, operand(arg))
		}
		calls.Calls = append(calls.Calls, call)
		calls.Columns = append(calls.Columns, logical.Column{
			Name:  fmt.Sprintf("$%s%d", c.name, i),
			Value: columnAt(firstCall+i, plain(c.function.Type())).expr(),
		})
	}
	if g.window != nil {
		return g.addWindow(input, &logical.Window{Key: key, Assigner: g.assigner(), Select: &calls})
	}
	node := g.add(g.at, &logical.Aggregate{Key: key, Select: calls}, input)
	g.causes[node] = fmt.Sprintf("%s on line %d revises its results", g.cause, g.at.Pos().Line)
	return node
}

// operands adds the calc of the keys and the arguments, unless all are columns already. The function gives the
// column that holds one of them.
func (g *grouping) operands() (*logical.Node, func(value) logical.Expr) {
	columns := slices.Clone(g.keys)
	position := func(v value) int { return slices.IndexFunc(columns, func(c column) bool { return c.equal(v) }) }
	input := g.input.from.node
	for _, call := range g.calls {
		for _, v := range append([]value{call.where}, call.args...) {
			if v.invalid() || position(v) >= 0 {
				continue
			}
			name := fmt.Sprintf("$arg%d", len(columns)-len(g.keys))
			if index, isColumn := v.node.Column(); isColumn {
				name = input.Schema[index].Name
			}
			columns = append(columns, column{name: name, value: v})
		}
	}
	needsCalc := false
	for i, c := range columns {
		index, isColumn := c.node.Column()
		// A window names its own bounds, so no key may have their names.
		clashes := g.window != nil && (isBoundName(c.name) || isColumn && isBoundName(input.Schema[index].Name))
		if clashes {
			columns[i].name = "$" + c.name
		}
		needsCalc = needsCalc || clashes || !isColumn
	}
	if !needsCalc {
		return input, value.expr
	}
	return g.compute(g.at, input, columns).node, func(v value) logical.Expr {
		if v.invalid() {
			return logical.Expr{}
		}
		return columnAt(position(v), v.typ).expr()
	}
}

func isBoundName(name string) bool { return name == windowing.StartField || name == windowing.EndField }

// assigner returns the windows of the aggregation.
//
// The results of a window may be grouped by its bounds again, to find the best of each window, say. Those are
// then plain keys. Each row's event time is the last millisecond of its window, so a window of that one
// millisecond holds the whole group, and closes with the first.
func (g *grouping) assigner() logical.Assigner {
	if g.window.fired {
		return logical.Assigner{Kind: logical.Tumbling, Size: windowing.Span{Duration: time.Millisecond}}
	}
	return g.window.assigner
}

func (g *grouping) addWindow(input *logical.Node, op *logical.Window) *logical.Node {
	if input.Updating() && op.Assigner.Kind == logical.Session {
		g.report(g.at, "SESSION over rows that update is not supported yet, and these do, because %s", g.causes[input.UpdatedBy])
		return nil
	}
	return g.add(g.at, op, input)
}
