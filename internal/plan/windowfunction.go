package plan

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

func (w *windowBuilder) function(key record.Schema) {
	c, out := w.c, w.n.out
	// group is what a result holds before the function's own fields.
	group := slices.Clone(key)
	if w.spec.Bounded() {
		timestamp := record.Type{Kind: record.KindTimestamp}
		group = append(group, record.Field{Name: windowing.StartField, Type: timestamp}, record.Field{Name: windowing.EndField, Type: timestamp})
	}
	kind := w.functionKind()
	switch kind {
	case "select":
		w.selectEntries(group, len(key))
	case "fold":
		w.fold(group)
	case "reduce":
		w.reduce()
	case "":
		w.inDoubt, out.opaque = true, true
	}
	if kind != "select" && kind != "fold" {
		w.n.wholeRows, out.opaque = true, out.opaque || w.in.opaque
	}
	w.n.settings["function"] = kind
	if c.Apply != nil && !w.apply(c.Apply) {
		w.inDoubt, out.opaque = true, true
	}
}

// functionKind returns the key that takes the window's rows, or "" after an error.
func (w *windowBuilder) functionKind() string {
	c := w.c
	var given []string
	for _, key := range []string{"select", "reduce", "fold", "passthrough", "apply"} {
		if c.Refused(key) && c.Has(key) {
			return ""
		}
		summarised := key == "apply" && len(given) > 0 && given[0] != "passthrough"
		if c.Has(key) && !summarised && (key != "passthrough" || c.Passthrough) {
			given = append(given, key)
		}
	}
	switch {
	case len(given) == 1:
		return given[0]
	case len(given) > 1:
		w.refuse(c.KeyAt(given[1]), "window", "%q and %q are both given; keep one function", given[0], given[1])
	case !c.Refused("select"):
		w.refuse(c.Pos, "window", "names no function; add one of select, reduce, fold, passthrough or apply")
	}
	return ""
}

func (w *windowBuilder) selectEntries(group record.Schema, keyFields int) {
	s := w.builder.selection(w.n, w.in, group, keyFields+windowing.SlotResults, w.c.Select)
	w.extend(w.n, group, "select", s.fields, entryNames(w.c.Select))
	if len(group) == 0 && len(s.fields) == 0 && !w.c.Refused("group_by") {
		w.refuse(w.c.At("select"), "window.select", "is empty, and so is group_by; add an entry such as rows: count()")
	}
	w.selection = s
	w.addPart(func(spec *windowing.Spec, counts *operator.Counters) {
		spec.Select = &windowing.Select{Calls: s.bindCalls(counts), Fields: s.fields, Entries: s.bindResults(counts)}
	})
}

func (w *windowBuilder) reduce() {
	input := w.in.schema
	steps := make([]*exprlang.Expr, len(input))
	w.fields(w.in, entryNames(w.c.Reduce), "window.reduce")
	for _, entry := range w.c.Reduce {
		path := "window.reduce." + entry.Name.Text
		step := w.compile(w.in, entry.Value, exprlang.Env{Fields: input, Acc: input}, path)
		if i := input.Index(entry.Name.Text); i >= 0 && step != nil {
			steps[i] = w.convert(step, entry.Value, input[i].Type, path)
			w.n.settings["reduce."+entry.Name.Text] = step.Text
		}
	}
	w.addPart(func(spec *windowing.Spec, counts *operator.Counters) {
		spec.Reduce = &windowing.Reduce{Steps: bindAll(steps, counts)}
	})
}

func (w *windowBuilder) fold(group record.Schema) {
	var fields record.Schema
	var initial record.Row
	for _, entry := range w.c.Fold {
		value, t := w.initial(entry.Name.Text, entry.Value.Initial)
		fields, initial = append(fields, record.Field{Name: entry.Name.Text, Type: t}), append(initial, value)
	}
	steps := make([]*exprlang.Expr, len(fields))
	for i, entry := range w.c.Fold {
		path, source := "window.fold."+entry.Name.Text+".step", entry.Value.Step
		step := w.compile(w.in, source, exprlang.Env{Fields: w.in.schema, Acc: fields}, path)
		if step == nil || fields[i].Type.Kind == record.KindNull {
			continue
		}
		var err error
		if steps[i], err = step.As(fields[i].Type); err != nil {
			w.refuse(source.Pos, path, "%v; initial sets the type, so make the two agree", err)
		}
		w.n.settings["fold."+entry.Name.Text+".step"] = step.Text
	}
	w.n.read(steps...)
	w.n.settings["the order of fold"] = list(fields.Names())
	w.extend(w.n, group, "fold", fields, entryNames(w.c.Fold))
	w.addPart(func(spec *windowing.Spec, counts *operator.Counters) {
		spec.Fold = &windowing.Fold{Fields: fields, Initial: initial, Steps: bindAll(steps, counts)}
	})
}

func (w *windowBuilder) initial(name string, source config.Expr) (record.Value, record.Type) {
	path := "window.fold." + name + ".initial"
	compiled := w.compile(w.in, source, exprlang.Env{Fields: w.in.schema}, path)
	if compiled == nil {
		return record.Value{}, record.Type{}
	}
	if len(compiled.Fields) > 0 {
		w.refuse(source.Pos, path, "comes before the first row, so it cannot read %q; for a string, write %s",
			w.in.schema[compiled.Fields[0]].Name, source.AsLiteral())
		return record.Value{}, record.Type{}
	}
	value, err := compiled.Eval(nil)
	if err != nil {
		w.refuse(source.Pos, path, "%v", err)
	}
	w.n.settings["fold."+name+".initial"] = compiled.Text
	return value, w.typeOf(compiled, source, path).Plain()
}

// apply adds a user's window function, and reports whether it could be made.
func (w *windowBuilder) apply(c *config.Function) bool {
	factory, ok := registered(w.builder, w.fns.Windows, c, "window.apply", "window function")
	if !ok || w.n.out.opaque {
		return false
	}
	makeApply := func(setup windowing.Setup) (*windowing.Apply, error) {
		function, fields, err := factory(setup)
		if err == nil {
			err = checkDeclared(function, fields)
		}
		return &windowing.Apply{Function: function, Fields: fields, Params: setup.Params}, err
	}
	if !custom(w, makeApply, c, "window.apply", w.spec.ApplyInput(), func(s *windowing.Spec, a *windowing.Apply) { s.Apply = a }) {
		return false
	}
	w.n.settings["apply"] = functionText(c)
	w.n.settings["the fields that apply emits"] = schemaText(w.spec.Apply.Fields)
	return true
}

// checkDeclared refuses what a window function's factory should not have returned.
func checkDeclared(function windowing.WindowFunction[record.Row], fields record.Schema) error {
	if function == nil {
		return errNilFromFactory
	}
	for i, f := range fields {
		t := f.Type
		if f.Name == "" || fields.Index(f.Name) != i {
			return fmt.Errorf("its factory declares a field with no name of its own (%q)", f.Name)
		}
		if t.Kind == record.KindNull || t.Kind > record.KindJSON ||
			t.Kind == record.KindDecimal && (t.Precision < max(1, t.Scale) || t.Precision > record.MaxPrecision || t.Scale < 0) {
			return fmt.Errorf("its factory declares the field %q with no valid type", f.Name)
		}
	}
	return nil
}
