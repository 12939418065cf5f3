// Command custom-functions is the processor with one function of each kind
// added. Together they count a daily poll; see pipeline.yaml.
package main

import (
	"fmt"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/cli"
	"github.com/mullion/mullion/pipeline"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

var functions = pipeline.Functions{
	Windows:    map[string]windowing.FunctionFactory{"streak": newStreak},
	Aggregates: map[string]aggregates.Factory{"mode": newMode},
	Assigners:  map[string]windowing.AssignerFactory{"opening_hours": newOpeningHours},
	Triggers:   map[string]windowing.TriggerFactory{"flagged": newFlagged},
	Evictors:   map[string]windowing.EvictorFactory{"latest_by": newLatestBy},
}

func main() { cli.Main(functions) }

// fieldParam returns the position of the input field that the parameter "field" names.
func fieldParam(setup windowing.Setup, kind record.Kind) (int, error) {
	var params struct{ Field string }
	if err := setup.Params.Decode(&params); err != nil {
		return 0, err
	}
	i := setup.Input.Index(params.Field)
	if i < 0 || setup.Input[i].Type.Kind != kind {
		return 0, fmt.Errorf("params.field must name a %v among %q", kind, setup.Input.Names())
	}
	return i, nil
}
