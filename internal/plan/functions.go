package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// Functions are the factories of users' Go code, by the names that a file calls them.
type Functions struct {
	// The names of Aggregates ignore case, and hide built-in functions.
	Aggregates map[string]aggregates.Factory
	Windows    map[string]windowing.FunctionFactory
	Triggers   map[string]windowing.TriggerFactory
	Evictors   map[string]windowing.EvictorFactory
	Assigners  map[string]windowing.AssignerFactory
}

const windowClosed = "window_closed"

var errNilFromFactory = errors.New("its factory returned nil")

func (f Functions) aggregateNames() []string {
	names := append(aggregates.Names(), windowClosed)
	for name := range f.Aggregates {
		names = append(names, strings.ToLower(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// aggregate binds a function, whose name is in lower case, to one call.
func (f Functions) aggregate(name string, call aggregates.Signature) (aggregates.Function, error) {
	for _, registered := range slices.Sorted(maps.Keys(f.Aggregates)) {
		if strings.ToLower(registered) != name {
			continue
		}
		function, err := construct(f.Aggregates[registered], call)
		switch {
		case err != nil:
			return function, fmt.Errorf("%s: %w", name, err)
		case function.Type().Kind == record.KindNull:
			return function, fmt.Errorf("%s: its factory returned a function with no result type", name)
		case call.Updating && !function.CanRetract():
			return function, fmt.Errorf("%s cannot retract, and its input is updating; give its accumulator a Retract method", name)
		}
		return function, nil
	}
	return aggregates.Lookup(name, call)
}

// construct calls a user's factory, which may panic or return nothing.
func construct[In, Out any](factory func(In) (Out, error), in In) (out Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its factory panicked: %v", cause)
		}
	}()
	if out, err = factory(in); err == nil && any(out) == nil {
		err = errNilFromFactory
	}
	return out, err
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
