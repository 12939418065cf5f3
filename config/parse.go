package config

import (
	"fmt"
	"reflect"
	"strings"
)

// Parse reads a pipeline file, expanding ${VAR} from the environment.
//
// With errors it still returns as much of the description as it could make out,
// so that later checks can add theirs; Section.Refused says what to pass over.
// The description is nil only if the file is not one YAML document.
func Parse(fileName string, data []byte) (*Pipeline, Errors) {
	p := &parser{file: fileName}
	root := p.document(data)
	if root == nil {
		return nil, p.errors
	}
	pipeline := &Pipeline{File: fileName}
	p.decode(place{node: root, keyPos: positionOf(root)}, reflect.ValueOf(pipeline).Elem())
	for i := range pipeline.Steps {
		p.joinWiring(&pipeline.Steps[i])
	}
	p.check(pipeline)
	pipeline.deriveDefaults()
	return pipeline, p.errors.Sorted()
}

type parser struct {
	file string
	// lines are the file as written, for what YAML drops without a trace.
	lines  [][]rune
	errors Errors
}

// report notes an error about the value at path, such as "source.time.field".
func (p *parser) report(pos Position, path, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if isConfidential(path) {
		path, message = conceal(path, format, message)
	}
	if path = strings.TrimPrefix(path, "steps."); path != "" {
		message = path + ": " + message
	}
	p.errors = append(p.errors, Error{File: p.file, Position: pos, Message: message})
}

// written returns the line from pos to its end.
func (p *parser) written(pos Position) []rune {
	if pos.Line > len(p.lines) || pos.Column > len(p.lines[pos.Line-1]) {
		return nil
	}
	return p.lines[pos.Line-1][pos.Column-1:]
}

// quote shows the user's text in a message, cut short.
func quote(text string) string {
	const limit = 80
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		text = short + "…"
	}
	return fmt.Sprintf("%q", text)
}

// either lists the choices as "a, b or c".
func either(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
