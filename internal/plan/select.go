package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// A selection is a compiled select: the distinct aggregate calls in it, and the
// expressions that make its fields from their results.
type selection struct {
	calls   []call
	fields  record.Schema
	entries []*exprlang.Expr
}

type call struct {
	// text is the same for calls that can share an accumulator.
	text     string
	function aggregates.Function
	args     []*exprlang.Expr
	where    *exprlang.Expr
}

// selection compiles entries for a row that starts with the fields of group and
// has the results of the calls from firstResult on.
func (b *builder) selection(n *node, in *stream, group record.Schema, firstResult int, entries []config.Named[config.Selection]) *selection {
	s := &selection{}
	for _, entry := range entries {
		path := n.kind + ".select." + entry.Name.Text
		site := &callSite{
			builder: b, selection: s, step: n, in: in, firstResult: firstResult, pos: entry.Name.Pos,
			where: b.compileAs(in, entry.Value.Where, record.KindBool, path+".where"),
		}
		env := exprlang.Env{Fields: group, Select: &exprlang.Select{Input: in.schema, Call: site.call}}
		compiled := b.compile(in, entry.Value.Value, env, path)
		s.entries = append(s.entries, compiled)
		s.fields = append(s.fields, record.Field{Name: entry.Name.Text, Type: b.typeOf(compiled, entry.Value.Value, path)})
		if compiled == nil {
			continue
		}
		n.settings["select."+entry.Name.Text] = compiled.Text + whereText(site.where)
		if site.where != nil && !site.called {
			b.ignore(&entry.Value.Section, path, "where", "on a value that calls no aggregate function")
		}
	}
	n.settings["the order of select"] = list(s.fields.Names())
	for _, c := range s.calls {
		n.read(c.args...)
		n.read(c.where)
	}
	return s
}

func whereText(where *exprlang.Expr) string {
	if where == nil {
		return ""
	}
	return " where " + where.Text
}

// A callSite takes the aggregate calls of one entry.
type callSite struct {
	*builder
	selection   *selection
	step        *node
	in          *stream
	firstResult int
	pos         config.Position
	where       *exprlang.Expr
	called      bool
}

func (s *callSite) call(name string, args []*exprlang.Expr) (slot int, result record.Type, err error) {
	if name == windowClosed {
		return s.windowClosed(args)
	}
	s.called = true
	signature := aggregates.Signature{Updating: s.in.updating()}
	var texts []string
	for _, arg := range args {
		if s.followsError(arg) {
			return 0, record.Type{}, nil
		}
		value, constant := arg.Constant()
		signature.Args = append(signature.Args, aggregates.Argument{Type: arg.Type, Constant: constant, Value: value})
		texts = append(texts, arg.Text)
	}
	text := fmt.Sprintf("%s(%s)%s", name, strings.Join(texts, ", "), whereText(s.where))
	calls := &s.selection.calls
	i := slices.IndexFunc(*calls, func(c call) bool { return c.text == text })
	if i < 0 {
		function, err := s.fns.aggregate(name, signature)
		if err != nil {
			return 0, record.Type{}, err
		}
		i, *calls = len(*calls), append(*calls, call{text: text, function: function, args: args, where: s.where})
	}
	if s.in.updating() && len(args) == 1 && (name == "first_value" || name == "last_value") {
		s.note(s.pos, "on updating input, a retraction makes %s(%s) drop the earliest arrival of that value, which may be another row's; "+
			"prefer %[1]s(%[2]s, ORDER), where ORDER is a field that differs from row to row", name, texts[0])
	}
	return s.firstResult + i, (*calls)[i].function.Type(), nil
}

func (s *callSite) windowClosed(args []*exprlang.Expr) (slot int, result record.Type, err error) {
	switch {
	case s.step.kind != "window":
		return 0, record.Type{}, errors.New("window_closed() is only for the select of a window")
	case len(args) > 0:
		return 0, record.Type{}, errors.New("window_closed() takes no arguments")
	}
	return s.firstResult - windowing.SlotResults + windowing.SlotClosed, record.Type{Kind: record.KindBool}, nil
}

// bindCalls returns the calls for one task, whose failures are counted in counts.
func (s *selection) bindCalls(counts *operator.Counters) []aggregates.Call {
	calls := make([]aggregates.Call, len(s.calls))
	for i, c := range s.calls {
		calls[i] = aggregates.Call{Function: c.function, Args: bindAll(c.args, counts)}
		if c.where != nil {
			calls[i].Where, calls[i].WhereText = c.where.Condition(&counts.FailedExpressions), c.where.Text
		}
	}
	return calls
}

func (s *selection) bindResults(counts *operator.Counters) []windowing.Expression {
	return bindAll(s.entries, counts)
}

func (s *selection) inline() bool { return aggregates.Inline(s.bindCalls(&operator.Counters{})) }

// state says what a group of these calls holds.
func (s *selection) state() string {
	if s.inline() {
		return "one accumulator"
	}
	var growing []string
	for i, c := range s.bindCalls(&operator.Counters{}) {
		if !aggregates.Inline([]aggregates.Call{c}) {
			growing = append(growing, s.calls[i].text)
		}
	}
	return "one accumulator, and the values of " + strings.Join(growing, ", ") + ","
}

// bind returns nil for nil.
func bind(e *exprlang.Expr, counts *operator.Counters) windowing.Expression {
	if e == nil {
		return nil
	}
	return e.Lenient(&counts.FailedExpressions)
}

func bindAll(exprs []*exprlang.Expr, counts *operator.Counters) []windowing.Expression {
	bound := make([]windowing.Expression, len(exprs))
	for i, e := range exprs {
		bound[i] = bind(e, counts)
	}
	return bound
}
