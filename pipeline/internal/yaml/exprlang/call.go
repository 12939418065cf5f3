package exprlang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mullion/mullion/internal/suggest"
)

var functions = func() map[string]function {
	all := map[string]function{}
	for _, family := range []map[string]function{
		conversionFunctions, numberFunctions, stringFunctions, timeFunctions, arrayFunctions, objectFunctions,
	} {
		maps.Copy(all, family)
	}
	return all
}()

const (
	readsClock = "it reads the clock, so a replay or a retraction would get another result; " +
		"use a timestamp field, such as one declared with from: timestamp"
	readsChance = "it depends on chance, so a replay or a retraction would get another result; " +
		"to sample, test a field, as in id % 100 == 0"
)

var refused = map[string]string{
	"now": readsClock, "today": readsClock, "current_date": readsClock, "current_timestamp": readsClock,
	"rand": readsChance, "random": readsChance, "uuid": readsChance,
}

func (c *compiler) call(name string, arguments []ast.Node, in scope) (*term, error) {
	lower := strings.ToLower(name)
	f, isFunction := functions[name]
	_, isLoop := loops[name]
	if c.isAggregate(lower, arguments) {
		if c.env.Select != nil {
			return c.aggregate(lower, arguments, in)
		}
		if err := c.misplacedAggregate(lower, arguments, isFunction || isLoop, in); err != nil {
			return nil, err
		}
	}
	switch {
	case isLoop:
		return c.loop(name, arguments, in)
	case isFunction:
		return c.apply(in, func(args []*term) (*term, error) { return f.call(name, args) }, arguments...)
	case refused[lower] != "":
		return nil, fmt.Errorf("%s() is refused: %s", lower, refused[lower])
	case sqlHints[lower] != "":
		return nil, fmt.Errorf("unknown function %s; %s", quote(name), sqlHints[lower])
	}
	known := slices.Concat(c.env.Aggregates, slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(loops)))
	return nil, suggest.Unknown("function", name, known)
}
