package plan

import (
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/keyed"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// An Outline is a step as a running instance shows it.
type Outline struct {
	Step
	Stage int
	// Caption names fields and sizes. It holds no expression and no params,
	// into which a variable may have put a secret.
	Caption string
	Closing Closing
	// Key and Inspect are set for the stateful steps of the file.
	Key     record.Schema
	Inspect Inspect
}

// Inspect shows one group of a step. It is safe for concurrent use.
type Inspect func(keyed.Inspection) error

// Closing says what closes a step's windows.
type Closing int

// A step that is no window has NoWindows.
const (
	NoWindows Closing = iota
	ByWatermark
	ByClock
	Never
)

// Outline lists the steps, stage by stage.
func (p *Plan) Outline() []Outline {
	var steps []Outline
	for stage, nodes := range p.stageNodes() {
		for _, n := range nodes {
			steps = append(steps, Outline{
				Step: n.Step, Stage: stage, Caption: n.fullCaption(), Closing: n.closing,
				Key: fieldsAt(n.Input, positions(n.Input, n.key)), Inspect: n.inspect,
			})
		}
	}
	return steps
}

func (n *node) fullCaption() string {
	switch n.kind {
	case kindRows:
		return "passes the rows on"
	case kindIndex, kindTable:
		return n.state
	case "filter":
		return "on " + brief(namesAt(n.Input, n.byName(namesAt(n.Input, n.Filter.Fields))))
	case "keep":
		return brief(n.Output.Names())
	case "map":
		var set []string
		for i, field := range n.Project {
			if copied, isCopy := field.Field(); !isCopy || copied != i {
				set = append(set, n.Output[i].Name)
			}
		}
		return "sets " + brief(set)
	}
	groups := "over the whole stream"
	if len(n.key) > 0 {
		groups = "by " + brief(n.key)
	}
	return strings.TrimPrefix(n.caption+", "+groups, ", ")
}

// outline gives a window's node what Outline needs.
func (w *windowBuilder) outline(complete func(*operator.Counters) (windowing.Spec, error)) {
	n := w.n
	n.caption = w.c.Choice()
	if slices.Contains([]string{"tumbling", "sliding", "cumulating", "count"}, n.caption) {
		n.caption = n.settings["assigner"]
	}
	switch {
	case w.spec.FixedTime():
		n.closing = ByWatermark
	case w.spec.Bounded():
		n.closing = ByClock
	default:
		n.closing = Never
	}
	n.inspect = func(in keyed.Inspection) error {
		spec, err := complete(&operator.Counters{})
		if err != nil {
			return err
		}
		return windowing.Inspect(spec, in.Inspection)
	}
}
