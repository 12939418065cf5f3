// Package load turns the text of a pipeline file into its plan, through the front end for its language.
//
// It is for this module's own packages and their tests, which Go does not let import the front ends: its
// types are internal, and may change. Programs use package pipeline.
package load

import (
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/pipeline/internal/yaml"
)

// Plan checks a file, which errors call name. The description is that of a YAML file; the plan's Runtime
// is part of it. The error is a config.Errors with every mistake.
func Plan(name string, text []byte, functions logical.Functions) (*physical.Plan, *config.Pipeline, error) {
	graph, description, err := yaml.Load(name, text, functions)
	if err != nil {
		return nil, nil, err
	}
	return physical.New(graph), description, nil
}
