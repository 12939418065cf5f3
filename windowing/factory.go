package windowing

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/mullion/mullion/record"
)

// Params are the settings that a pipeline file gives to users' code: strings,
// ints, float64s, bools, nils, and []any and map[string]any of those.
type Params map[string]any

// Decode fills a struct as encoding/json does, and refuses a parameter that it has no field for.
func (p Params) Decode(into any) error {
	text, err := json.Marshal(p)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if err != nil {
		return fmt.Errorf("params: %w", err)
	}
	return nil
}

// A Setup is what a factory learns of the place where its name is used.
// Factories are called when the pipeline is loaded, where their errors are
// reported, and again for each task, so what they return need not be safe for
// concurrent use.
type Setup struct {
	Params Params
	// Input are the fields of the rows that it will get.
	Input record.Schema
}

// A FunctionFactory makes a window function, and declares the fields of the rows that it emits.
type FunctionFactory func(Setup) (WindowFunction[record.Row], record.Schema, error)

// A TriggerFactory makes a trigger.
type TriggerFactory func(Setup) (Trigger, error)

// An EvictorFactory makes an evictor.
type EvictorFactory func(Setup) (Evictor, error)

// An AssignerFactory makes an assigner.
type AssignerFactory func(Setup) (Assigner, error)
