package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// A windowPart adds to a spec something that each task needs its own of:
// expressions that count their failures, or an instance of a user's code.
type windowPart func(*windowing.Spec, *operator.Counters) error

// A windowBuilder plans one window step.
type windowBuilder struct {
	*builder
	n  *node
	in *stream
	c  *config.Window

	// shared holds what is the same for all tasks, and parts add the rest.
	shared windowing.Spec
	parts  []windowPart
	// spec is the whole, for asking questions of.
	spec windowing.Spec
	// selection is nil without a select.
	selection *selection
	// inDoubt is set if an error left the spec other than the file meant it.
	inDoubt bool
}

func (b *builder) window(n *node, in *stream, c *config.Window) {
	key := b.group(n, in, &c.Section, "group_by", c.GroupBy)
	w := &windowBuilder{builder: b, n: n, in: in, c: c}
	input := slices.Clone(in.schema)
	for _, f := range key {
		if input.Index(f.Name) < 0 { // it was refused, but is still expected in the output
			input = append(input, f)
		}
	}
	w.set(func(s *windowing.Spec) {
		s.Input, s.GroupBy, s.Updating = input, positions(input, n.key), in.updating()
	})
	w.assigner()
	w.timing()
	w.trigger()
	w.evictor()
	w.function(key)
	w.checkCombination()
	w.output()
	w.wire()
}

func (w *windowBuilder) set(change func(*windowing.Spec)) {
	change(&w.shared)
	change(&w.spec)
}

// addPart adds a part that cannot fail.
func (w *windowBuilder) addPart(part func(*windowing.Spec, *operator.Counters)) {
	part(&w.spec, &operator.Counters{})
	w.parts = append(w.parts, func(s *windowing.Spec, counts *operator.Counters) error {
		part(s, counts)
		return nil
	})
}

func (w *windowBuilder) timing() {
	c, in := w.c, w.in
	if c.Time == "processing" {
		w.set(func(s *windowing.Spec) { s.Domain = windowing.ProcessingTime })
		w.n.settings["time"] = c.Time
	}
	lateness := c.AllowedLateness
	if !w.spec.FixedTime() {
		w.ignore(&c.Section, "window", "allowed_lateness", "here, since no row is late for a count, global or processing-time window")
		lateness = 0
	}
	if w.spec.FixedTime() && c.Choice() != "" && !c.Refused("time") {
		w.checkEventTime()
		if !c.Has("allowed_lateness") {
			lateness = in.lateness
		} else if lateness < in.lateness && !c.Refused("allowed_lateness") {
			w.refuse(c.At("allowed_lateness"), "window.allowed_lateness",
				"%s is less than the %s of the window before, whose corrections would be late here; write at least that, or remove the key to inherit it",
				duration(lateness), duration(in.lateness))
		}
	}
	w.set(func(s *windowing.Spec) { s.Lateness, s.TTL = lateness, c.TTL })
	w.n.settings.setIf(lateness > 0, "allowed_lateness", duration(lateness))
	if !w.spec.Bounded() && !in.updating() { // anything else is refused for another cause
		w.expire(w.n, in, &c.Section, c.TTL)
	}
}

func (w *windowBuilder) checkEventTime() {
	if w.in.timeless != "" {
		fix := "put the window before that step, or write time: processing"
		if w.in.updating() {
			fix = "put the window before that step, or use aggregate here"
		}
		w.refuse(w.c.Pos, "window", "an event-time window cannot follow %s, whose results have no fixed event time; %s", w.in.timeless, fix)
		w.spec.Updating = false // which would only be the same complaint again
	}
	source := &w.plan.Config.Source
	if source.Changelog == config.Retract && !source.Time.Has("field") {
		w.note(w.c.Pos, "a retraction goes to the windows of its own Kafka timestamp, which may not be that of the row it retracts; prefer to set source.time.field")
	}
	known := !w.plan.Config.Refused("source") && !source.Refused("time") && !source.Time.Refused("out_of_order")
	if known && !source.Time.Has("out_of_order") && !slices.ContainsFunc(w.plan.nodes, func(n *node) bool { return n.rejectsLate }) {
		w.refuse(source.KeyAt("time"), "source.time",
			"the event-time window on line %d needs out_of_order: how far a record may be behind the newest of its partition; add it, as in time: {out_of_order: 5s}",
			w.c.Pos.Line)
	}
}

func (w *windowBuilder) checkCombination() {
	c := w.c
	if w.inDoubt || c.Refused("time") {
		return
	}
	for _, problem := range w.spec.Problems() {
		key, message := cmp.Or(problem.Key, c.Choice()), problem.Message
		if strings.Contains(message, "updating input") {
			message += " (" + w.in.updates + ")"
		}
		w.refuse(c.KeyAt(key), "window."+key, "%s", message)
	}
}

// output describes the window's results.
func (w *windowBuilder) output() {
	spec, n, out := &w.spec, w.n, w.n.out
	out.schema = spec.Output()
	out.opaque = out.opaque || w.c.Choice() == ""
	if spec.Updates() && !w.inDoubt {
		cause := "fires more than once"
		if spec.OnlyOnClose() {
			cause = "has allowed_lateness"
		}
		out.updates = fmt.Sprintf("window %q %s", n.ID, cause)
	}
	out.lateness = spec.Lateness
	switch {
	case w.c.Choice() == "":
	case !spec.Bounded():
		n.loseTime("the " + w.c.Choice() + " window")
	case !spec.FixedTime():
		n.loseTime("the processing-time window")
	case w.c.Choice() == "tumbling" || w.c.Choice() == "sliding":
		out.windowMarks = []string{windowing.StartField, windowing.EndField}
	default:
		out.windowMarks = []string{windowing.EndField}
	}

	out.unique.inDoubt = out.unique.inDoubt || out.opaque
	if spec.Bounded() {
		out.unique.fields = append(slices.Clone(n.key), windowing.StartField, windowing.EndField)
	}
	if spec.Merging() {
		out.unique.spare = windowing.EndField
	}
	if !spec.SingleResult() {
		out.unique = uniqueKey{
			missing: fmt.Sprintf("window %q emits many rows at a firing; use select, reduce or fold alone", n.ID), inDoubt: out.unique.inDoubt,
		}
	}
	for _, entry := range w.c.Reduce {
		if w.c.Apply == nil && slices.Contains(n.key, entry.Name.Text) {
			out.forget(entry.Name.Text, fmt.Sprintf("the reduce on line %d replaces", entry.Name.Pos.Line))
		}
	}
}

// wire completes the node, and gives it the means to make its operator.
func (w *windowBuilder) wire() {
	spec, n := &w.spec, w.n
	n.rejectsLate = spec.FixedTime()
	n.timeDriven = n.timeDriven || spec.FixedTime()
	n.firesEarly = !spec.OnlyOnClose()
	if pane, combines := spec.Panes(); combines {
		n.combine = &Combine{Calls: w.selection.bindCalls, Pane: pane}
	}
	incremental := spec.Select != nil && (!spec.Merging() || aggregates.Mergeable(spec.Select.Calls)) ||
		(spec.Reduce != nil || spec.Fold != nil) && !spec.Merging()
	keepsAll := !incremental || spec.Evictor != nil || w.c.Count != nil
	n.storesRows = keepsAll || n.wholeRows // a reduce stores one row, and users' code may store any
	w.describe(keepsAll)

	shared, parts := w.shared, w.parts
	complete := func(counts *operator.Counters) (windowing.Spec, error) {
		spec := shared
		for _, part := range parts {
			if err := part(&spec, counts); err != nil {
				return spec, err
			}
		}
		return spec, nil
	}
	w.outline(complete)
	n.New = func(env operator.Env) (operator.Operator, error) {
		spec, err := complete(env.Counters)
		if err != nil {
			return nil, err
		}
		operator, err := windowing.NewOperator(spec, env)
		if err != nil {
			return nil, err
		}
		return operator, nil
	}
}

func (w *windowBuilder) describe(keepsAllRows bool) {
	n := w.n
	for _, key := range []string{"assigner", "offset", "timezone", "time", "allowed_lateness", "trigger", "evictor"} {
		if value, set := n.settings[key]; set && key == "assigner" {
			n.summary += ", " + value
		} else if set {
			n.summary += ", " + key + ": " + value
		}
	}
	switch {
	case keepsAllRows:
		n.state = "the rows"
	case w.selection != nil:
		n.state = w.selection.state()
	default:
		n.state = "one row"
	}
	switch {
	case !w.spec.Bounded():
		n.state += " per group" + retention(w.spec.TTL)
	case w.spec.Lateness > 0:
		n.state += " per group and window, until " + duration(w.spec.Lateness) + " after it closes"
	default:
		n.state += " per group and window, until it closes"
	}
}

// custom adds a part that a user's factory makes, and reports whether that worked.
// The factory is told of input, and may read any of the step's fields.
func custom[T any](w *windowBuilder, factory func(windowing.Setup) (T, error), c *config.Function, path string,
	input record.Schema, install func(*windowing.Spec, T),
) bool {
	if w.in.opaque || slices.ContainsFunc(input, func(f record.Field) bool { return f.Type.Kind == record.KindNull }) {
		return false
	}
	part := func(s *windowing.Spec, _ *operator.Counters) error {
		made, err := construct(factory, windowing.Setup{Params: windowing.Params(c.Params), Input: slices.Clone(input)})
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name.Text, err)
		}
		install(s, made)
		return nil
	}
	if err := part(&w.spec, nil); err != nil {
		w.refuse(c.Name.Pos, path, "%v", err)
		return false
	}
	w.parts = append(w.parts, part)
	return true
}
