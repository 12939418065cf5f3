package sql

import (
	"slices"
	"strings"
	"time"

	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
	"github.com/mullion/mullion/windowing"
)

// A window is a call of TUMBLE or one of its kin.
//
// As a table function it adds no node to the plan. It adds three columns to its table, which pass through SELECT
// and WHERE, until a GROUP BY of the start and the end turns them into one logical.Window.
type window struct {
	// kind is the name of the function.
	kind     string
	assigner logical.Assigner
	// eventTime is the type of the time attribute.
	eventTime dataType
	// fired is set for the results of a window aggregation, whose rows hold their bounds.
	fired bool
}

// A windowPart is the name of one of the columns that a window adds.
type windowPart string

const (
	windowStart windowPart = "window_start"
	windowEnd   windowPart = "window_end"
	// windowTime is the window's last millisecond, and the event time of its result.
	windowTime windowPart = "window_time"
)

// deferred reports whether the column is a part of a window that only an aggregation can give a value. A row is in
// one tumbling window, whose bounds follow from its time, but in several of the other kinds.
func (c column) deferred() bool { return c.window != nil && c.node == nil }

func (c column) isEventTime() bool { return c.window != nil && c.window.fired && c.part == windowTime }

// windowParameters names the intervals of each kind, in their order. OFFSET may be left out.
var windowParameters = map[string][]string{
	"TUMBLE":   {"SIZE", "OFFSET"},
	"HOP":      {"SLIDE", "SIZE", "OFFSET"},
	"CUMULATE": {"STEP", "SIZE", "OFFSET"},
	"SESSION":  {"GAP"},
}

// windowFunction reads TUMBLE(TABLE t, DESCRIPTOR(time), INTERVAL ...) or one of its kin.
func (a *analyser) windowFunction(f *syntax.TableFunction, visible *commonTables) relation {
	kind := strings.ToUpper(f.Name)
	if kind == "SESSION" {
		// Its sessions are those of its PARTITION BY, before any WHERE, which need not be those of the GROUP BY.
		a.report(f, "SESSION as a table function is not supported yet; write GROUP BY SESSION(time_column, gap)")
		return relation{}
	}
	if windowParameters[kind] == nil {
		a.report(f, "the table function %s is unknown or not supported yet%s", quote(f.Name),
			a.hint(kind, "supported ones", []string{"TUMBLE", "HOP", "CUMULATE"}))
		return relation{}
	}
	args, ok := a.windowArguments(f, kind)
	if !ok {
		return relation{}
	}
	input := a.from(args["DATA"].Table, visible)
	if input.unknown() {
		return input
	}
	if args["DATA"].PartitionBy != nil {
		a.report(args["DATA"].PartitionBy[0], "%s takes no PARTITION BY; put its columns in GROUP BY", kind)
	}
	s := a.newScope(input)
	descriptor := args["TIMECOL"].Descriptor[0]
	eventTime := s.timeAttribute(&syntax.Name{At: descriptor.At, Path: syntax.Path{descriptor}})
	intervals := map[string]syntax.Expr{}
	for name, arg := range args {
		intervals[name] = arg.Expr
	}
	w := s.newWindow(f, kind, eventTime, intervals)

	result := input.as("")
	for _, part := range []windowPart{windowStart, windowEnd, windowTime} {
		if slices.Contains(input.names(), string(part)) {
			a.report(f, "%s adds the column %s, which its table already has; rename that in a view", kind, part)
			return relation{}
		}
		c := column{name: string(part)}
		if w != nil {
			c = column{name: string(part), window: w, part: part, value: a.partOfRow(f, w, part, eventTime)}
		}
		result.columns = append(result.columns, c)
	}
	if w == nil {
		result.node = nil
	}
	return result
}

// windowArguments returns the arguments of a window's table function by their names.
func (a *analyser) windowArguments(f *syntax.TableFunction, kind string) (map[string]syntax.Argument, bool) {
	names := append([]string{"DATA", "TIMECOL"}, windowParameters[kind]...)
	args := map[string]syntax.Argument{}
	fits := len(f.Args) <= len(names)
	for i, arg := range f.Args {
		name := names[min(i, len(names)-1)]
		if arg.Name.Name != "" {
			name = strings.ToUpper(arg.Name.Name)
		}
		_, repeated := args[name]
		fits = fits && !repeated && slices.Contains(names, name)
		args[name] = arg
	}
	for _, name := range windowParameters[kind] {
		_, given := args[name]
		fits = fits && (args[name].Expr != nil || name == "OFFSET" && !given)
	}
	if !fits || args["DATA"].Table == nil || len(args["TIMECOL"].Descriptor) != 1 {
		a.report(f, "write %s(TABLE name, DESCRIPTOR(time_column), %s), with an INTERVAL for each of the last", kind,
			strings.Replace(strings.ToLower(strings.Join(windowParameters[kind], ", ")), ", offset", "[, offset]", 1))
		return nil, false
	}
	return args, true
}

// timeAttribute binds the expression that gives a window its time.
func (s *scope) timeAttribute(e syntax.Expr) value {
	v := s.bind(e)
	if v.invalid() || s.from.node == nil {
		return v
	}
	if index, isColumn := v.node.Column(); isColumn && slices.Contains(s.from.node.Time.Columns, index) {
		return v
	}
	switch c, isColumn := s.wholeColumn(e); {
	case !isColumn:
		s.report(e, "a window needs a column that has a WATERMARK, not an expression")
	case c.part == windowTime:
		s.unsupported(e, "a window over the window_time of rows that are not aggregated")
	default:
		s.report(e, "%s is not a time attribute; a window needs a column with a WATERMARK, or the window_time of "+
			"another window, that no expression or GROUP BY has touched since", quote(c.name))
	}
	return value{}
}

// newWindow returns nil after a mistake. The intervals are by the names of their parameters.
func (s *scope) newWindow(at syntax.Node, kind string, eventTime value, intervals map[string]syntax.Expr) *window {
	valid := !eventTime.invalid()
	lengths := map[string]time.Duration{}
	for _, name := range windowParameters[kind] {
		e := intervals[name]
		if e == nil {
			continue
		}
		v := s.bind(e)
		if v.invalid() {
			valid = false
			continue
		}
		length, ok := duration(v)
		if !ok || length <= 0 && name != "OFFSET" {
			s.report(e, "the %s of %s must be a constant interval from a millisecond to 36500 days, such as INTERVAL '5' MINUTE",
				strings.ToLower(name), kind)
			valid = false
		}
		lengths[name] = length
	}
	if !valid {
		return nil
	}
	w := &window{kind: kind, assigner: assignerOf(kind, lengths), eventTime: eventTime.typ}
	if err := w.assigner.Check(); err != nil {
		s.report(at, "%s: %v", kind, err)
		return nil
	}
	return w
}

func assignerOf(kind string, lengths map[string]time.Duration) logical.Assigner {
	assigner := logical.Assigner{Size: windowing.Span{Duration: lengths["SIZE"]}}
	period := lengths["SIZE"]
	switch kind {
	case "SESSION":
		return logical.Assigner{Kind: logical.Session, Gap: lengths["GAP"]}
	case "HOP":
		assigner.Kind = logical.Sliding
		assigner.Step.Duration = lengths["SLIDE"]
		period = lengths["SLIDE"]
	case "CUMULATE":
		assigner.Kind = logical.Cumulating
		assigner.Step.Duration = lengths["STEP"]
	default:
		assigner.Kind = logical.Tumbling
	}
	assigner.Alignment.Offset = (lengths["OFFSET"]%period + period) % period
	return assigner
}

// partOfRow computes a part of the window around a row's time. It gives only a type unless the window tumbles.
func (a *analyser) partOfRow(at syntax.Node, w *window, part windowPart, eventTime value) value {
	if w.assigner.Kind != logical.Tumbling {
		return value{typ: w.typeOf(part)}
	}
	size := bigint(w.assigner.Size.Duration.Milliseconds())
	start := a.call(at, "sql_window_start", timestampType, eventTime, size, bigint(w.assigner.Alignment.Offset.Milliseconds()))
	return a.partOfBounds(at, w, part, start, a.call(at, "sql_add_millis", timestampType, start, size))
}

// partOfBounds computes a part of the window that has the given bounds.
func (a *analyser) partOfBounds(at syntax.Node, w *window, part windowPart, start, end value) value {
	v := start
	switch part {
	case windowEnd:
		v = end
	case windowTime:
		v = a.call(at, "sql_add_millis", end.typ, end, bigint(-1))
	}
	return a.cast(at, v, w.typeOf(part))
}

func (w *window) typeOf(part windowPart) dataType {
	if part == windowTime && !w.eventTime.NTZ() {
		return instantType
	}
	return timestampType
}

// groupWindowOf reports whether an expression is a key of GROUP BY in the older form, as TUMBLE(time, size) is.
func groupWindowOf(e syntax.Expr) (*syntax.Call, bool) {
	call, isCall := e.(*syntax.Call)
	return call, isCall && slices.Contains([]string{"TUMBLE", "HOP", "SESSION"}, strings.ToUpper(call.Name))
}

// groupWindowBound reports whether a call is one such as TUMBLE_START, which reads a part of such a window.
func groupWindowBound(call *syntax.Call) (kind string, part windowPart, ok bool) {
	kind, suffix, _ := strings.Cut(strings.ToUpper(call.Name), "_")
	part = map[string]windowPart{"START": windowStart, "END": windowEnd, "ROWTIME": windowTime}[suffix]
	_, isWindow := groupWindowOf(&syntax.Call{Name: kind})
	return kind, part, isWindow && part != ""
}

// groupWindow reads TUMBLE(time, size) or one of its kin. It returns nil after a mistake.
func (s *scope) groupWindow(call *syntax.Call) *window {
	kind := strings.ToUpper(call.Name)
	names := slices.DeleteFunc(slices.Clone(windowParameters[kind]), func(name string) bool { return name == "OFFSET" })
	if len(call.Args) != 1+len(names) || call.Distinct || call.Filter != nil {
		s.report(call, "write GROUP BY %s(time_column, %s), with an INTERVAL for each of the last", kind,
			strings.ToLower(strings.Join(names, ", ")))
		return nil
	}
	intervals := map[string]syntax.Expr{}
	for i, name := range names {
		intervals[name] = call.Args[1+i]
	}
	return s.newWindow(call, kind, s.timeAttribute(call.Args[0]), intervals)
}
