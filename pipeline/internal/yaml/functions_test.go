package yaml_test

import (
	"errors"
	"iter"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

var intType = record.Type{Kind: record.KindInt}

// testFunctions stand for a user's code. Only their factories are ever called.
func testFunctions() logical.Functions {
	return logical.Functions{
		Aggregates: map[string]aggregates.Factory{
			"Latest": func(call aggregates.Signature) (aggregates.Function, error) {
				if len(call.Args) != 1 {
					return aggregates.Function{}, errors.New("takes one argument")
				}
				return aggregates.Define(call.Args[0].Type, latest{}), nil
			},
			"undefined": func(aggregates.Signature) (aggregates.Function, error) { return aggregates.Function{}, nil },
		},
		Windows: map[string]windowing.FunctionFactory{
			"scored":  emitting(record.Schema{{Name: "score", Type: intType}}),
			"twins":   emitting(record.Schema{{Name: "a", Type: intType}, {Name: "a", Type: intType}}),
			"untyped": emitting(record.Schema{{Name: "a"}}),
			"panicky": func(windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) { panic("oh no") },
			"verbatim": func(s windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
				return windowing.PassThrough(), s.Input, nil
			},
		},
		Triggers: map[string]windowing.TriggerFactory{
			"thrice": func(windowing.Setup) (windowing.Trigger, error) { return windowing.CountTrigger(3), nil },
			"plain": func(windowing.Setup) (windowing.Trigger, error) {
				return struct{ windowing.Trigger }{windowing.CountTrigger(3)}, nil
			},
		},
		Evictors: map[string]windowing.EvictorFactory{
			"newest":  func(windowing.Setup) (windowing.Evictor, error) { return windowing.CountEvictor(1), nil },
			"nothing": func(windowing.Setup) (e windowing.Evictor, err error) { return e, err },
		},
		Assigners: map[string]windowing.AssignerFactory{
			"weekly": func(windowing.Setup) (windowing.Assigner, error) {
				a, err := windowing.Tumbling(windowing.Span{Weeks: 1}, windowing.Alignment{})
				return struct{ windowing.Assigner }{a}, err
			},
		},
	}
}

func emitting(fields record.Schema) windowing.FunctionFactory {
	return func(setup windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
		var params struct{ Score, Bonus int64 }
		err := setup.Params.Decode(&params)
		apply := func(_ record.Row, _ windowing.Window, _ iter.Seq[record.Row], out windowing.Collector) error {
			return out.Collect(record.Row{record.Int(params.Score + params.Bonus)})
		}
		return windowing.WindowFunc[record.Row](apply), fields, err
	}
}

// latest can neither retract nor merge.
type latest struct{}

func (latest) Accumulate(state statestore.Scope, args []record.Value, _ uint64) error {
	statestore.NewValue(state, "latest", statestore.Values).Set(args[0])
	return nil
}

func (latest) Result(state statestore.Scope) (record.Value, error) {
	v, _ := statestore.NewValue(state, "latest", statestore.Values).Get()
	return v, nil
}
