package yaml

import (
	"errors"
	"slices"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/yaml/exprlang"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

const windowClosed = "window_closed"

// selection compiles the entries of a select, for a row that starts with the fields of group and has the
// results of the calls from firstResult on. Equal calls share an accumulator.
func (s *step) selection(group record.Schema, firstResult int, entries []config.Named[config.Selection]) *logical.Select {
	selected := &logical.Select{}
	for _, entry := range entries {
		path := s.kind + ".select." + entry.Name.Text
		site := &callSite{
			step: s, selected: selected, firstResult: firstResult, entryPos: entry.Name.Pos,
			where: s.condition(s.in, entry.Value.Where, path+".where"),
		}
		env := exprlang.Env{Fields: group, Select: &exprlang.Select{Input: s.in.Schema, Call: site.call}}
		value := s.fieldValue(s.compile(s.in, entry.Value.Value, env, path), entry.Value.Value, path)
		if value.Node != nil && site.where.Node != nil {
			value.Text += " where " + site.where.Text
			if !site.called {
				s.ignore(&entry.Value.Section, path, "where", "on a value that calls no aggregate function")
			}
		}
		selected.Columns = append(selected.Columns, logical.Column{Name: entry.Name.Text, Value: value})
	}
	return selected
}

// A callSite takes the aggregate calls of one entry.
type callSite struct {
	*step
	selected    *logical.Select
	firstResult int
	entryPos    config.Position
	where       logical.Expr
	called      bool
}

func (s *callSite) call(name string, args []*exprlang.Expr) (slot int, result record.Type, err error) {
	if name == windowClosed {
		return s.windowClosed(args)
	}
	s.called = true
	call := logical.Call{Name: name, Where: s.where}
	for _, arg := range args {
		if s.followsError(arg) {
			return 0, record.Type{}, nil
		}
		call.Args = append(call.Args, tree(arg))
	}

	text := call.Show(s.in.Schema)
	i := slices.IndexFunc(s.selected.Calls, func(c logical.Call) bool { return c.Show(s.in.Schema) == text })
	if i < 0 {
		if call, err = s.functions.Call(name, call.Args, s.where, s.in.Updating()); err != nil {
			return 0, record.Type{}, err
		}
		i = len(s.selected.Calls)
		s.selected.Calls = append(s.selected.Calls, call)
	}
	if s.in.Updating() && len(args) == 1 && (name == "first_value" || name == "last_value") {
		s.note(s.entryPos, "on updating input, a retraction makes %s(%s) drop the earliest arrival of that value, which may be another row's; "+
			"prefer %[1]s(%[2]s, ORDER), where ORDER is a field that differs from row to row", name, args[0].Text)
	}
	return s.firstResult + i, s.selected.Calls[i].Function.Type(), nil
}

func (s *callSite) windowClosed(args []*exprlang.Expr) (slot int, result record.Type, err error) {
	switch {
	case s.kind != "window":
		return 0, record.Type{}, errors.New("window_closed() is only for the select of a window")
	case len(args) > 0:
		return 0, record.Type{}, errors.New("window_closed() takes no arguments")
	}
	return s.firstResult - windowing.SlotResults + windowing.SlotClosed, record.Type{Kind: record.KindBool}, nil
}
