package plan

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/internal/expr/exprlang"
)

// A node is a step with what the planner knows about it.
type node struct {
	Step
	kind string
	out  *stream
	// summary says what the step does, and state what it keeps, for Describe.
	summary, state string
	// effect is a stateless step's summary in a spelling that reordering its entries does not change.
	effect string
	// settings are all that gives the step's state, or its retractions, their meaning.
	settings settings

	// key lists the fields of a stateful step's groups.
	key []string
	// shuffled is set if the rows must be regrouped by key to reach the step.
	shuffled, likeSource bool
	// reads lists the input fields that the step needs, unless it needs wholeRows.
	reads     []int
	wholeRows bool
	// storesRows is set if the state holds input rows, or may: then even the order of their fields matters.
	storesRows bool
	// timeDriven is set if the watermark fires or expires anything.
	timeDriven bool
	// firesEarly is set for a window with any trigger but a plain on_close.
	firesEarly bool
	// rejectsLate is set if rows can come too late for the step.
	rejectsLate bool
	// combine is set if the step itself would allow rows to be combined before a shuffle.
	combine *Combine

	// These are for Outline.
	caption string
	closing Closing
	inspect Inspect
}

func (n *node) stateful() bool       { return n.Region != 0 }
func (n *node) readsWatermark() bool { return n.timeDriven }

// read records that the step evaluates these expressions, of which some may be nil, on its input.
func (n *node) read(exprs ...*exprlang.Expr) {
	for _, e := range exprs {
		if e != nil {
			n.reads = append(n.reads, e.Fields...)
		}
	}
}

// needed lists the input fields that must reach the step, in the order of their
// names, so that a frame means the same wherever a safe change moves them.
func (n *node) needed() []int {
	if n.wholeRows {
		return n.byName(n.Input.Names())
	}
	return n.used()
}

// used is needed, less the fields that the step only passes on.
func (n *node) used() []int { return n.byName(append(namesAt(n.Input, n.reads), n.key...)) }

func (n *node) byName(names []string) []int {
	slices.Sort(names)
	return positions(n.Input, slices.Compact(names))
}

// stageNodes returns the nodes of each stage. Only those of stage 0 may be none.
func (p *Plan) stageNodes() [][]*node {
	stages := [][]*node{nil}
	for _, n := range p.nodes {
		if n.shuffled {
			stages = append(stages, nil)
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], n)
	}
	return stages
}

// cutStages starts a stage at each shuffle. It works from the end, because what
// a shuffle must carry of the watermark depends on all that follows it.
func (p *Plan) cutStages() {
	stages := p.stageNodes()
	p.Stages = make([]Stage, len(stages))
	timed, everyAdvance := false, false
	for i, nodes := range slices.Backward(stages) {
		stage := &p.Stages[i]
		timeDriven := 0
		for _, n := range nodes {
			stage.Steps = append(stage.Steps, n.Step)
			stage.Keyed = stage.Keyed || n.stateful()
			if n.timeDriven {
				timeDriven++
			}
			everyAdvance = everyAdvance || n.firesEarly || timeDriven > 1
		}
		timed = timed || timeDriven > 0
		if i == 0 {
			break
		}
		stage.Shuffle = nodes[0].shuffle(fmt.Sprintf("%s-shuffle-%d", p.Config.Name, i), timed, everyAdvance)
	}
	p.guardSource()
}

// shuffle returns the shuffle that feeds the step.
func (n *node) shuffle(topic string, timed, everyAdvance bool) *Shuffle {
	s := &Shuffle{
		Topic: topic, Key: positions(n.Input, n.key), Needed: n.needed(),
		WholeWhenLate: n.rejectsLate, LikeSource: n.likeSource, Timed: timed, EveryAdvance: everyAdvance,
	}
	if s.WholeWhenLate {
		s.Others = slices.DeleteFunc(n.byName(n.Input.Names()), func(field int) bool { return slices.Contains(s.Needed, field) })
	}
	if !everyAdvance {
		s.Combine = n.combine
	}
	return s
}

// guardSource finds the stateless steps that come before the first stateful step of the file.
func (p *Plan) guardSource() {
	own := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.kind == kindIndex || n.kind == kindTable })
	behindTable := len(own) < len(p.nodes)
	for _, n := range own {
		switch {
		case n.stateful():
			return
		case behindTable:
			step := n.Step
			step.Sinks = nil
			p.Source.DryRun = append(p.Source.DryRun, step)
		default:
			p.Source.Guard++
		}
	}
}
