package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// assigner leaves a stand-in of the right sort if the file's is refused, so that checking can go on.
func (w *windowBuilder) assigner() {
	c, kind := w.c, w.c.Choice()
	assigner, _ := windowing.Tumbling(windowing.Span{Duration: time.Minute}, windowing.Alignment{})
	if kind == "count" || kind == "global" {
		assigner = windowing.Global()
	}
	w.set(func(s *windowing.Spec) { s.Assigner = assigner })
	w.checkAlignment()
	switch {
	case kind == "" || c.Refused(kind):
		w.inDoubt = true
	case kind == "session":
		w.session(c.Session)
	case kind == "assigner":
		factory, ok := registered(w.builder, w.fns.Assigners, c.Assigner, "window.assigner", "assigner")
		w.usesCode(ok && custom(w, factory, c.Assigner, "window.assigner", w.in.schema, func(s *windowing.Spec, a windowing.Assigner) { s.Assigner = a }))
		w.n.settings["assigner"] = "assigner: " + functionText(c.Assigner)
	default:
		w.fixedAssigner(kind)
	}
}

// usesCode records that a user's code sees the step's rows, or could not be made.
func (w *windowBuilder) usesCode(made bool) {
	w.n.wholeRows = true
	w.inDoubt = w.inDoubt || !made
}

func (w *windowBuilder) checkAlignment() {
	c, kind := w.c, w.c.Choice()
	if kind != "tumbling" && kind != "sliding" && kind != "cumulating" {
		for _, key := range []string{"offset", "timezone"} {
			w.ignore(&c.Section, "window", key, "here; it aligns only tumbling, sliding and cumulating windows")
		}
		return
	}
	w.n.settings.setIf(c.Offset != 0, "offset", duration(c.Offset))
	w.n.settings.setIf(c.Timezone.Location != nil, "timezone", c.Timezone.Location.String())
}

// fixedAssigner makes an assigner that all tasks can share.
func (w *windowBuilder) fixedAssigner(kind string) {
	c, align := w.c, windowing.Alignment{Offset: w.c.Offset, Zone: w.c.Timezone.Location}
	assigner, text := windowing.Global(), "true"
	var complete bool
	var err error
	switch kind {
	case "tumbling":
		assigner, err = windowing.Tumbling(windowing.Span(c.Tumbling), align)
		text, complete = c.Tumbling.String(), true
	case "sliding":
		assigner, err = windowing.Sliding(windowing.Span(c.Sliding.Size), windowing.Span(c.Sliding.Slide), align)
		text, complete = fmt.Sprintf("{size: %s, slide: %s}", c.Sliding.Size, c.Sliding.Slide), !c.Sliding.Refused("size") && !c.Sliding.Refused("slide")
	case "cumulating":
		assigner, err = windowing.Cumulating(windowing.Span(c.Cumulating.Size), windowing.Span(c.Cumulating.Step), align)
		text, complete = fmt.Sprintf("{size: %s, step: %s}", c.Cumulating.Size, c.Cumulating.Step), !c.Cumulating.Refused("size") && !c.Cumulating.Refused("step")
	case "count":
		assigner, err = windowing.Count(int64(c.Count.Size), int64(c.Count.Slide))
		text, complete = fmt.Sprintf("{size: %d, slide: %d}", c.Count.Size, c.Count.Slide), !c.Count.Refused("size")
	}
	if err != nil {
		if w.inDoubt = true; complete {
			w.refuse(c.KeyAt(kind), "window."+kind, "%v", err)
		}
		return
	}
	w.set(func(s *windowing.Spec) { s.Assigner = assigner })
	w.n.settings["assigner"] = kind + ": " + text
}

func (w *windowBuilder) session(c *config.Session) {
	const path = "window.session.gap"
	env := exprlang.Env{Fields: w.in.schema}
	gap := w.compile(w.in, c.Gap, env, path)
	if gap != nil && (gap.Type.Kind == record.KindDouble || gap.Type.Kind == record.KindDecimal) {
		gap = w.compile(w.in, config.Expr{Text: "int(" + gap.Text + ")", Pos: c.Gap.Pos}, env, path)
	}
	gap = w.convert(gap, c.Gap, record.Type{Kind: record.KindInt}, path)
	if gap == nil {
		fixed := record.Int(c.Fixed.Milliseconds())
		w.set(func(s *windowing.Spec) {
			s.Assigner = windowing.Session(func(record.Row) record.Value { return fixed })
		})
		w.n.settings["assigner"] = "session: " + duration(c.Fixed)
		return
	}
	w.n.read(gap)
	w.addPart(func(s *windowing.Spec, counts *operator.Counters) { s.Assigner = windowing.Session(bind(gap, counts)) })
	w.n.settings["assigner"] = "session: {gap: " + gap.Text + "}"
}

// trigger adds the conditions in a fixed order, which is that of their stored state.
func (w *windowBuilder) trigger() {
	c := w.c.Trigger
	for _, key := range []string{"on_close", "count", "every", "every_wall", "delta", "custom", "purge"} {
		w.inDoubt = w.inDoubt || w.c.Refused("trigger") || c != nil && c.Refused(key)
	}
	if c == nil {
		return
	}
	var texts []string
	add := func(given bool, text string, trigger func(*operator.Counters) windowing.Trigger) {
		if given {
			w.addPart(func(s *windowing.Spec, counts *operator.Counters) { s.Triggers = append(s.Triggers, trigger(counts)) })
			texts = append(texts, text)
		}
	}
	add(c.Count > 0, fmt.Sprint("count: ", c.Count), func(*operator.Counters) windowing.Trigger { return windowing.CountTrigger(int64(c.Count)) })
	add(c.Every > 0, "every: "+duration(c.Every), func(*operator.Counters) windowing.Trigger { return windowing.EveryTrigger(c.Every) })
	add(c.EveryWall > 0, "every_wall: "+duration(c.EveryWall), func(*operator.Counters) windowing.Trigger { return windowing.EveryWallTrigger(c.EveryWall) })
	value, text := w.delta(c.Delta, "window.trigger.delta")
	add(c.Delta != nil, text, func(counts *operator.Counters) windowing.Trigger {
		return windowing.DeltaTrigger(bind(value, counts), c.Delta.Threshold)
	})
	if c.Custom != nil {
		factory, ok := registered(w.builder, w.fns.Triggers, c.Custom, "window.trigger.custom", "trigger")
		w.usesCode(ok && custom(w, factory, c.Custom, "window.trigger.custom", w.in.schema, func(s *windowing.Spec, t windowing.Trigger) {
			s.Triggers = append(s.Triggers, t)
		}))
		texts = append(texts, "custom: "+functionText(c.Custom))
	}
	w.set(func(s *windowing.Spec) { s.IgnoreClose, s.Purge = !c.OnClose, c.Purge })
	if !c.OnClose && w.spec.Bounded() {
		texts = append(texts, "on_close: false")
	}
	if c.Purge {
		texts = append(texts, "purge: true")
	}
	w.n.settings.setIf(len(texts) > 0, "trigger", "{"+strings.Join(texts, ", ")+"}")
	w.n.timeDriven = w.n.timeDriven || c.Custom != nil || c.Every > 0 && w.spec.Domain == windowing.EventTime
}

func (w *windowBuilder) evictor() {
	c := w.c.Evictor
	if c == nil || c.Refused(c.Choice()) {
		return
	}
	var text string
	switch c.Choice() {
	case "count":
		w.addPart(func(s *windowing.Spec, _ *operator.Counters) { s.Evictor = windowing.CountEvictor(int64(c.Count)) })
		text = fmt.Sprint("count: ", c.Count)
	case "time":
		w.addPart(func(s *windowing.Spec, _ *operator.Counters) { s.Evictor = windowing.TimeEvictor(c.Time) })
		text = "time: " + duration(c.Time)
	case "delta":
		var value *exprlang.Expr
		value, text = w.delta(c.Delta, "window.evictor.delta")
		w.addPart(func(s *windowing.Spec, counts *operator.Counters) {
			s.Evictor = windowing.DeltaEvictor(bind(value, counts), c.Delta.Threshold)
		})
	case "custom":
		factory, ok := registered(w.builder, w.fns.Evictors, c.Custom, "window.evictor.custom", "evictor")
		w.usesCode(ok && custom(w, factory, c.Custom, "window.evictor.custom", w.in.schema, func(s *windowing.Spec, e windowing.Evictor) { s.Evictor = e }))
		text = "custom: " + functionText(c.Custom)
	}
	if c.After {
		text += ", after: true"
	}
	w.set(func(s *windowing.Spec) { s.EvictAfter = c.After })
	w.n.settings["evictor"] = "{" + text + "}"
}

// delta compiles the value of a delta, if there is one, and spells the whole.
func (w *windowBuilder) delta(c *config.Delta, path string) (value *exprlang.Expr, text string) {
	if c == nil {
		return nil, ""
	}
	value = w.compile(w.in, c.Value, exprlang.Env{Fields: w.in.schema}, path+".value")
	if value != nil && !value.Type.Kind.Numeric() { // ints and decimals stay exact
		value = w.convert(value, c.Value, record.Type{Kind: record.KindDouble}, path+".value")
	}
	if value == nil {
		return nil, ""
	}
	w.n.read(value)
	return value, fmt.Sprintf("delta: {value: %s, threshold: %v}", value.Text, c.Threshold)
}
