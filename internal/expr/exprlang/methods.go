package exprlang

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/record"
)

// The methods are those of Go's time.Time and time.Duration that expr's users
// know. The receiver is the first argument of build, but not among the params.

var timestampMethods = map[string]function{
	"Year":      calendarField(time.Time.Year),
	"Month":     calendarField(time.Time.Month),
	"Day":       calendarField(time.Time.Day),
	"Hour":      calendarField(time.Time.Hour),
	"Minute":    calendarField(time.Time.Minute),
	"Second":    calendarField(time.Time.Second),
	"Weekday":   calendarField(time.Time.Weekday),
	"YearDay":   calendarField(time.Time.YearDay),
	"Unix":      calendarField(time.Time.Unix),
	"UnixMilli": calendarField(time.Time.UnixMilli),
	"Format": takes(stringType).onTime(stringType, func(t time.Time, a arguments) (record.Value, error) {
		return record.String(t.Format(a[1].Text())), nil
	}),
	"AddDate":  takes(intType, intType, intType).onTime(timestampType, addDate),
	"Truncate": toMultiple(time.Time.Truncate),
	"Round":    toMultiple(time.Time.Round),
	"In":       takes(stringType).does(func(args []*node) (*node, error) { return relocate(args[0], args[1]) }),
	"UTC":      takes().does(func(args []*node) (*node, error) { return relocate(args[0], utc) }),
	"Add":      takes(durationType).does(spelledOut(arithmetic, "+")),
	"Sub":      takes(timestampType).does(spelledOut(arithmetic, "-")),
	"Before":   takes(timestampType).does(spelledOut(compare, "<")),
	"After":    takes(timestampType).does(spelledOut(compare, ">")),
	"Equal":    takes(timestampType).does(spelledOut(compare, "==")),
}

var durationMethods = map[string]function{
	"Hours":        countOf(time.Hour),
	"Minutes":      countOf(time.Minute),
	"Seconds":      countOf(time.Second),
	"Milliseconds": takes().gives(intType, func(a arguments) (record.Value, error) { return a[0], nil }),
	"Abs":          takes().does(absolute),
	"String":       takes().does(stringOf),
}

func (c *compiler) method(callee *ast.MemberNode, trees []ast.Node, in scope) (*node, error) {
	name := callee.Property.(*ast.StringNode).Value
	args, err := c.compileAll(append([]ast.Node{callee.Node}, trees...), in)
	if err != nil {
		return nil, err
	}
	receiver, methods := args[0], timestampMethods
	switch receiver.typ {
	case nilType:
		return constant(nilType, null), nil
	case timestampType:
	case durationType:
		methods = durationMethods
	default:
		return nil, fmt.Errorf("%s has no method %s; only timestamps and durations have methods, and other values go to a function, as in lower(x)",
			receiver.typeName(), quote(name))
	}
	f, ok := methods[name]
	if !ok {
		return nil, unknown("method", name, slices.Sorted(maps.Keys(methods)))
	}
	return f.does(func(args []*node) (*node, error) { return f.build(append([]*node{receiver}, args...)) }).call(name, args[1:])
}

// onTime completes a method that sees its receiver in the zone that In gave it.
func (f function) onTime(t record.Type, compute func(time.Time, arguments) (record.Value, error)) function {
	return f.does(func(args []*node) (*node, error) {
		n, err := inZone(t, withZone(args, len(args)+1, args[0]), func(a arguments, zone *time.Location) (record.Value, error) {
			return compute(timeIn(a[0], zone), a)
		})
		if t == timestampType {
			n.zone = args[0].zone
		}
		return n, err
	})
}

func calendarField[T ~int | ~int64](field func(time.Time) T) function {
	return takes().onTime(intType, func(t time.Time, _ arguments) (record.Value, error) { return record.Int(int64(field(t))), nil })
}

func addDate(t time.Time, a arguments) (record.Value, error) {
	const mostDays = 4_000_000 // more than any timestamp can move, and far from wrapping around
	if slices.ContainsFunc(a[1:4], func(v record.Value) bool { return v.Int() < -mostDays || v.Int() > mostDays }) {
		return null, errTimeRange
	}
	return timestamp(t.AddDate(int(a[1].Int()), int(a[2].Int()), int(a[3].Int())).UnixMilli())
}

func toMultiple(f func(time.Time, time.Duration) time.Time) function {
	return takes(durationType).onTime(timestampType, func(t time.Time, a arguments) (record.Value, error) {
		d, err := goDuration(a[1])
		if err != nil {
			return null, err
		}
		return timestamp(f(t, d).UnixMilli())
	})
}

func relocate(ts, zone *node) (*node, error) {
	n, err := inZone(timestampType, []*node{ts, zone}, func(a arguments, _ *time.Location) (record.Value, error) { return a[0], nil })
	n.zone = zone
	return n, err
}

func spelledOut(build func(operator string, a, b *node) (*node, error), operator string) builder {
	return func(args []*node) (*node, error) { return build(operator, args[0], args[1]) }
}

func countOf(unit time.Duration) function {
	return takes().gives(doubleType, func(a arguments) (record.Value, error) {
		return double(a[0].Double() / float64(unit.Milliseconds())), nil
	})
}

func goDuration(millis record.Value) (time.Duration, error) {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	if millis.Int() < -longest || millis.Int() > longest {
		return 0, fmt.Errorf("a duration of %d ms is too long", millis.Int())
	}
	return time.Duration(millis.Int()) * time.Millisecond, nil
}

func durationText(millis record.Value) (record.Value, error) {
	d, err := goDuration(millis)
	return orNull(record.String(d.String()), err)
}
