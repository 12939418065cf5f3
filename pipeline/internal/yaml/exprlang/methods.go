package exprlang

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/suggest"
	"github.com/mullion/mullion/record"
)

// The methods are those of Go's time.Time and time.Duration that expr's users
// know. The receiver is the first argument of build, but not among the params.

var timestampMethods = map[string]function{
	"Year":      takes().does(inOwnZone("year_of")),
	"Month":     takes().does(inOwnZone("month_of")),
	"Day":       takes().does(inOwnZone("day_of")),
	"Hour":      takes().does(inOwnZone("hour_of")),
	"Minute":    takes().does(inOwnZone("minute_of")),
	"Second":    takes().does(inOwnZone("second_of")),
	"Weekday":   takes().does(inOwnZone("weekday_of")),
	"YearDay":   takes().does(inOwnZone("year_day_of")),
	"Unix":      takes().invokes("to_seconds"),
	"UnixMilli": takes().invokes("to_millis"),
	"Format":    takes(stringType).does(inOwnZone("format_layout")),
	"AddDate":   takes(intType, intType, intType).does(addDate),
	"Truncate":  toMultiple("truncate_to_multiple"),
	"Round":     toMultiple("round_to_multiple"),
	"In":        takes(stringType).does(func(args []*term) (*term, error) { return withZone(args[0], args[1]) }),
	"UTC":       takes().does(func(args []*term) (*term, error) { return withZone(args[0], utc) }),
	"Add":       takes(durationType).does(asOperator(arithmetic, "+")),
	"Sub":       takes(timestampType).does(asOperator(arithmetic, "-")),
	"Before":    takes(timestampType).does(asOperator(compare, "<")),
	"After":     takes(timestampType).does(asOperator(compare, ">")),
	"Equal":     takes(timestampType).does(asOperator(compare, "==")),
}

var durationMethods = map[string]function{
	"Hours":        countOf(time.Hour),
	"Minutes":      countOf(time.Minute),
	"Seconds":      countOf(time.Second),
	"Milliseconds": takes().does(func(args []*term) (*term, error) { return termOf(args[0].tree), nil }),
	"Abs":          takes().does(abs),
	"String":       takes().does(stringOf),
}

var methodsByKind = map[record.Kind]map[string]function{
	record.KindTimestamp: timestampMethods,
	kindDuration:         durationMethods,
	record.KindDate:      asOfTimestamp("Year", "Month", "Day", "Weekday", "YearDay", "Format"),
	record.KindTime:      asOfTimestamp("Hour", "Minute", "Second", "Format"),
}

func (c *compiler) method(callee *ast.MemberNode, arguments []ast.Node, in scope) (*term, error) {
	name := callee.Property.(*ast.StringNode).Value
	operands, err := c.compileAll(append([]ast.Node{callee.Node}, arguments...), in)
	if err != nil {
		return nil, err
	}
	receiver := operands[0]
	if isNil(receiver) {
		return nilLiteral, nil
	}
	methods, ok := methodsByKind[receiver.typ.Kind]
	if !ok {
		return nil, fmt.Errorf("%s has no method %s; only timestamps and durations have methods, "+
			"and other values go to a function, as in lower(x)", receiver.typeName(), quote(name))
	}
	method, ok := methods[name]
	if !ok {
		return nil, suggest.Unknown("method", name, slices.Sorted(maps.Keys(methods)))
	}
	bound := method.does(func(args []*term) (*term, error) { return method.build(append([]*term{receiver}, args...)) })
	return bound.call(name, operands[1:])
}

// asOfTimestamp lends some methods of timestamps to dates or times.
func asOfTimestamp(names ...string) map[string]function {
	methods := map[string]function{}
	for _, name := range names {
		method := timestampMethods[name]
		methods[name] = method.does(func(args []*term) (*term, error) {
			timestamp, err := cast(args[0], timestampType)
			if err != nil {
				return nil, err
			}
			return method.build(append([]*term{timestamp}, args[1:]...))
		})
	}
	return methods
}

// inOwnZone builds a method that sees its receiver in the zone that In gave it.
func inOwnZone(function string) builder {
	return func(args []*term) (*term, error) { return invoke(function, append(args, zoneOf(args[0]))...) }
}

func addDate(args []*term) (*term, error) {
	return invokeKeepingZone("add_date", append(args, zoneOf(args[0]))...)
}

func toMultiple(name string) function {
	return takes(durationType).does(func(args []*term) (*term, error) { return invokeKeepingZone(name, args...) })
}

func withZone(timestamp, zone *term) (*term, error) {
	result, err := invoke("check_zone_of", timestamp, zone)
	if err != nil {
		return nil, err
	}
	result.zone = zone
	return result, nil
}

func asOperator(build func(operator string, a, b *term) (*term, error), operator string) builder {
	return func(args []*term) (*term, error) { return build(operator, args[0], args[1]) }
}

func countOf(unit time.Duration) function {
	return takes().does(func(args []*term) (*term, error) {
		return invoke("divide_double", args[0], intLiteral(unit.Milliseconds()))
	})
}
