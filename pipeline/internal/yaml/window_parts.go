package yaml

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/yaml/exprlang"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// assigner leaves a stand-in of the right sort if the file's is refused, so that checking can go on.
func (w *windowStep) assigner() {
	c, kind := w.c, logical.AssignerKind(w.c.Choice())
	w.op.Assigner = logical.Assigner{Kind: logical.Tumbling, Size: windowing.Span{Duration: time.Minute}}
	switch kind {
	case logical.CountWindows:
		w.op.Assigner = logical.Assigner{Kind: kind, Rows: 1, RowsStep: 1}
	case logical.Global:
		w.op.Assigner = logical.Assigner{Kind: kind}
	}
	if kind != logical.Tumbling && kind != logical.Sliding && kind != logical.Cumulating {
		for _, key := range []string{"offset", "timezone"} {
			w.ignore(&c.Section, "window", key, "here; it aligns only tumbling, sliding and cumulating windows")
		}
	}

	switch {
	case kind == "" || c.Refused(string(kind)):
		w.inDoubt = true
	case kind == logical.Session:
		w.op.Assigner = logical.Assigner{Kind: kind, Gap: c.Session.Fixed, GapOfRow: w.sessionGap(c.Session.Gap)}
	case kind == logical.CustomAssigner:
		if custom := userCode(w, w.functions.Assigners, c.Assigner, "window.assigner", "assigner"); custom != nil {
			w.op.Assigner = logical.Assigner{Kind: kind, Custom: custom}
		}
	case kind != logical.Global:
		w.sizedAssigner(kind)
	}
}

func (w *windowStep) sizedAssigner(kind logical.AssignerKind) {
	c := w.c
	assigner := logical.Assigner{Kind: kind, Alignment: windowing.Alignment{Offset: c.Offset, Zone: c.Timezone.Location}}
	// complete is set unless a size has been refused already.
	complete := true
	switch kind {
	case logical.Tumbling:
		assigner.Size = windowing.Span(c.Tumbling)
	case logical.Sliding:
		assigner.Size, assigner.Step = windowing.Span(c.Sliding.Size), windowing.Span(c.Sliding.Slide)
		complete = !c.Sliding.Refused("size") && !c.Sliding.Refused("slide")
	case logical.Cumulating:
		assigner.Size, assigner.Step = windowing.Span(c.Cumulating.Size), windowing.Span(c.Cumulating.Step)
		complete = !c.Cumulating.Refused("size") && !c.Cumulating.Refused("step")
	default:
		assigner = logical.Assigner{Kind: kind, Rows: c.Count.Size, RowsStep: c.Count.Slide}
		complete = !c.Count.Refused("size")
	}
	if err := assigner.Check(); err != nil {
		w.inDoubt = true
		if complete {
			w.refuse(c.KeyAt(string(kind)), "window."+string(kind), "%v", err)
		}
		return
	}
	w.op.Assigner = assigner
}

func (w *windowStep) sessionGap(source config.Expr) logical.Expr {
	const path = "window.session.gap"
	env := exprlang.Env{Fields: w.in.Schema}
	gap := w.compile(w.in, source, env, path)
	if gap != nil && (gap.Type.Kind == record.KindDouble || gap.Type.Kind == record.KindDecimal) {
		gap = w.compile(w.in, config.Expr{Text: "int(" + gap.Text + ")", Pos: source.Pos}, env, path)
	}
	return tree(w.convert(gap, source, record.Type{Kind: record.KindInt}, path))
}

func (w *windowStep) trigger() {
	c := w.c.Trigger
	w.inDoubt = w.inDoubt || w.c.Refused("trigger")
	if c == nil {
		return
	}
	for _, key := range []string{"on_close", "count", "every", "every_wall", "delta", "custom", "purge"} {
		w.inDoubt = w.inDoubt || c.Refused(key)
	}
	w.op.Trigger = logical.Trigger{
		IgnoreClose: !c.OnClose, Count: c.Count, Every: c.Every, EveryWall: c.EveryWall, Purge: c.Purge,
		Delta: w.delta(c.Delta, "window.trigger.delta"),
	}
	if c.Custom != nil {
		w.op.Trigger.Custom = userCode(w, w.functions.Triggers, c.Custom, "window.trigger.custom", "trigger")
	}
}

func (w *windowStep) evictor() {
	c := w.c.Evictor
	if c == nil || c.Choice() == "" || c.Refused(c.Choice()) {
		return
	}
	w.op.Evictor = &logical.Evictor{Count: c.Count, Time: c.Time, Delta: w.delta(c.Delta, "window.evictor.delta"), After: c.After}
	if c.Custom != nil {
		w.op.Evictor.Custom = userCode(w, w.functions.Evictors, c.Custom, "window.evictor.custom", "evictor")
	}
}

// delta returns nil for nil.
func (w *windowStep) delta(c *config.Delta, path string) *logical.Delta {
	if c == nil {
		return nil
	}
	value := w.compile(w.in, c.Value, exprlang.Env{Fields: w.in.Schema}, path+".value")
	if value != nil && !value.Type.Kind.Numeric() { // ints and decimals stay exact
		value = w.convert(value, c.Value, record.Type{Kind: record.KindDouble}, path+".value")
	}
	return &logical.Delta{Value: tree(value), Threshold: c.Threshold}
}

// userCode returns the part that a registered factory makes for the window's input, or nil after an error.
func userCode[T any, F ~func(windowing.Setup) (T, error)](w *windowStep, factories map[string]F, c *config.Function, path, noun string) *logical.UserCode[T] {
	var code *logical.UserCode[T]
	if factory, ok := registered(w.builder, factories, c, path, noun); ok {
		code = instantiate(w, factory, c, path, w.in.Schema)
	}
	w.inDoubt = w.inDoubt || code == nil
	return code
}

// registered finds the factory that the file names.
func registered[F any](b *builder, factories map[string]F, c *config.Function, path, noun string) (F, bool) {
	factory, found := factories[c.Name.Text]
	switch {
	case found || c.Name.Text == "":
	case len(factories) == 0:
		b.refuse(c.Name.Pos, path, "unknown %s %s; this program has none, so register it in a main of your own and run that",
			noun, format.Quote(c.Name.Text))
	default:
		b.refuseUnknown(c.Name, path, noun, slices.Sorted(maps.Keys(factories)))
	}
	return factory, found && !c.Refused("params")
}

// instantiate runs a factory once, so that its errors are reported with the file's. It returns nil after one.
func instantiate[T any](w *windowStep, factory func(windowing.Setup) (T, error), c *config.Function, path string, input record.Schema) *logical.UserCode[T] {
	if w.in.opaque || slices.ContainsFunc(input, func(f record.Field) bool { return f.Type.Kind == record.KindNull }) {
		return nil
	}
	code := &logical.UserCode[T]{Name: c.Name.Text, Params: windowing.Params(c.Params)}
	code.New = func() (T, error) {
		// To users' code, an array that an expression has built is plain json.
		fields := slices.Clone(input)
		for i := range fields {
			fields[i].Type = fields[i].Type.Plain()
		}
		made, err := logical.Construct(factory, windowing.Setup{Params: code.Params, Input: fields})
		if err != nil {
			err = fmt.Errorf("%s: %w", code.Name, err)
		}
		return made, err
	}
	var err error
	if code.Sample, err = code.New(); err != nil {
		w.refuse(c.Name.Pos, path, "%v", err)
		return nil
	}
	return code
}
