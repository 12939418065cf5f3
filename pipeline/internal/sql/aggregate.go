package sql

import (
	"slices"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
	"github.com/mullion/mullion/record"
)

// An aggregateCall is one call of a function of package aggregates. Its operands read the rows that are grouped.
type aggregateCall struct {
	name     string
	function aggregates.Function
	args     []value
	// where is invalid if the call sees every row.
	where value
}

func (c aggregateCall) equal(other aggregateCall) bool {
	return c.name == other.name && slices.EqualFunc(c.args, other.args, value.equal) && c.where.node.Equal(other.where.node)
}

var builtInAggregates = []string{"AVG", "COUNT", "MAX", "MIN", "SUM"}

// laterAggregates are Flink's other aggregate functions, and Mullion's own.
var laterAggregates = strings.Fields(`
	ANY_VALUE APPROX_COUNT_DISTINCT APPROX_PERCENTILE ARRAY_AGG COLLECT FIRST_VALUE JSON_ARRAYAGG JSON_OBJECTAGG
	LAST_VALUE LISTAGG PERCENTILE SINGLE_VALUE STDDEV STDDEV_POP STDDEV_SAMP SUM0 VARIANCE VAR_POP VAR_SAMP`)

func (a *analyser) aggregateNames() []string {
	names := slices.Concat(builtInAggregates, laterAggregates)
	for name := range a.functions.Aggregates {
		names = append(names, strings.ToUpper(name))
	}
	slices.Sort(names)
	return names
}

func (a *analyser) isAggregate(call *syntax.Call) bool {
	name := strings.ToUpper(call.Name)
	return slices.Contains(builtInAggregates, name) || slices.Contains(laterAggregates, name) || a.isRegistered(name)
}

// aggregate returns the result of a call, over the rows of the aggregation.
func (g *grouping) aggregate(call *syntax.Call) value {
	name := strings.ToUpper(call.Name)
	written := call.Args
	if len(written) == 1 && name == "COUNT" && !call.Distinct {
		if star, isStar := written[0].(*syntax.Star); isStar && star.Qualifier == nil {
			written = nil
		}
	}
	c := aggregateCall{name: strings.ToLower(name)}
	for _, e := range written {
		c.args = append(c.args, g.storable(e, g.input.bind(e)))
	}
	if call.Filter != nil {
		c.where = g.input.condition(call.Filter, "FILTER")
	}
	registered := g.isRegistered(name)

	switch {
	case !registered && slices.Contains(laterAggregates, name):
		g.unsupported(call, "the aggregate function "+name)
	case call.Distinct && (registered || name == "SUM" || name == "AVG"):
		g.unsupported(call, name+"(DISTINCT ...)")
	case anyInvalid(c.args...) || call.Filter != nil && c.where.invalid():
	case registered:
		return g.addCall(call, g.functions, c)
	case name == "COUNT" && len(call.Args) > 0:
		return g.count(call, c)
	case len(c.args) != 1:
		g.report(call, "%s takes one argument, not %d", name, len(c.args))
	case name == "SUM" || name == "AVG":
		return g.sumOrMean(call, c)
	case c.args[0].typ.isNull() || c.args[0].typ.Kind.Nested():
		return g.mismatch(call, name, "a value that has an order", c.args...)
	default:
		return value{node: g.addCall(call, logical.Functions{}, c).node, typ: c.args[0].typ}
	}
	return value{}
}

func (g *grouping) count(call *syntax.Call, c aggregateCall) value {
	if call.Distinct {
		c.name = "count_distinct"
	}
	if len(c.args) > 1 {
		// A row counts only if none of its arguments is null.
		var nulls, results []value
		for _, arg := range c.args {
			nulls = append(nulls, g.isNull(call, arg))
			results = append(results, nullOf(nullType))
		}
		c.args = []value{g.choose(call, "the arguments of COUNT", nulls, append(results, g.row(call, c.args)))}
	} else if len(c.args) == 1 && !call.Distinct {
		if _, isConstant := c.args[0].constant(); isConstant {
			c.args = nil // COUNT(1)
		}
	}
	return g.addCall(call, logical.Functions{}, c)
}

// sumOrMean gives SUM and AVG of integers and floats the type of their argument, as Flink does.
func (g *grouping) sumOrMean(call *syntax.Call, c aggregateCall) value {
	x := c.args[0]
	if !x.typ.isNumber() {
		return g.mismatch(call, strings.ToUpper(c.name), "a number", x)
	}
	if x.typ.is(record.KindDecimal) {
		return g.addCall(call, logical.Functions{}, c)
	}
	if x.typ.is(record.KindDouble) {
		c.args = []value{g.cast(call, x, doubleType)}
		return g.cast(call, g.addCall(call, logical.Functions{}, c), x.typ)
	}

	// The total is kept in a wider type, so that an overflow is a failure of the cast after it. The function
	// itself would give null.
	wide := bigintType
	if x.typ.Bits() == 64 {
		wide = decimal(x.typ.digits())
	}
	c.args = []value{g.cast(call, x, wide)}
	total := g.addCall(call, logical.Functions{}, aggregateCall{name: "sum", args: c.args, where: c.where})
	if c.name == "sum" {
		return g.cast(call, total, x.typ)
	}
	count := g.addCall(call, logical.Functions{}, aggregateCall{name: "count", args: c.args, where: c.where})
	if wide.is(record.KindInt) {
		return g.call(call, "divide_int", x.typ, total, count)
	}
	// A mean has up to 19 digits before the point. With 19 after it, rounding cannot reach the next integer for any
	// count that a BIGINT holds, and the cast then cuts the fraction off.
	return g.cast(call, g.call(call, "sql_divide_decimal", decimal(record.MaxPrecision, 19), total, count), x.typ)
}

// addCall makes the aggregation compute a call, once however often it is written, and returns its result.
func (g *grouping) addCall(at syntax.Node, functions logical.Functions, c aggregateCall) value {
	if anyInvalid(c.args...) {
		return value{}
	}
	index := slices.IndexFunc(g.calls, c.equal)
	if index < 0 && len(g.calls) == maxColumns {
		g.report(at, "the query has more than %d aggregate calls, the limit", maxColumns)
		return value{}
	}
	if index < 0 {
		args := make([]logical.Expr, len(c.args))
		for i, arg := range c.args {
			args[i] = arg.expr()
		}
		input := g.input.from.node
		resolved, err := functions.Call(c.name, args, logical.Expr{}, input != nil && input.Updating())
		if err != nil {
			g.report(at, "%v", err)
			return value{}
		}
		c.function = resolved.Function
		index = len(g.calls)
		g.calls = append(g.calls, c)
	}
	return columnAt(g.firstResult()+index, plain(g.calls[index].function.Type()))
}
