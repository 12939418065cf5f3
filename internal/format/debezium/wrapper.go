// Package debezium knows how Kafka Connect and Debezium spell things: the wrapper
// with a schema around a key or a value, the logical types that the schema names,
// and the placeholder for a column that an event leaves out. What an event means
// for a table is in package format.
package debezium

import (
	stdjson "encoding/json"
	"strings"

	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/internal/format/json"
)

// A Wrapper reads keys or values that may come inside Kafka Connect's
// {"schema":…,"payload":…}, and points a tree of nodes at the payload.
type Wrapper struct {
	root, schema, payload *document.Node
	// paths leads from the payload to each declared field.
	paths [][]string
	// types is what the current record's schema says of each field, or nil without a schema.
	types []*Type

	// A schema is most of each event, and changes only with its table.
	schemas map[string]*cachedSchema
	latest  *cachedSchema
}

type cachedSchema struct {
	// opening is how Connect starts a text with this schema, up to the payload.
	opening string
	types   []*Type
}

// NewWrapper returns a wrapper that reads into root. The paths are those of the source's fields.
func NewWrapper(root *document.Node, paths [][]string) *Wrapper {
	return &Wrapper{
		root: root, schema: root.Want("schema"), payload: root.Want("payload"),
		paths: paths, schemas: map[string]*cachedSchema{},
	}
}

// Clear stands for a record that has no such key or value.
func (w *Wrapper) Clear() {
	w.root.Clear()
	w.types = nil
}

// Parse reads JSON, with or without the wrapper.
func (w *Wrapper) Parse(p *json.Parser, text string) error {
	if w.latest != nil && strings.HasPrefix(text, w.latest.opening) && text[len(text)-1] == '}' {
		payload := text[len(w.latest.opening) : len(text)-1]
		if !strings.HasPrefix(payload, json.ByteOrderMark) && p.Parse(payload, w.root, document.MaxDepth-1) == nil {
			w.types = w.latest.types
			return nil
		}
	}
	w.types = nil
	if err := p.Parse(text, w.root, document.MaxDepth); err != nil || !w.wrapped() {
		return err
	}
	if w.schema.Kind() == document.Object {
		w.latest = w.lookUp(w.schema.Raw)
		w.types = w.latest.types
	}
	return p.Parse(w.payload.Raw, w.root, document.MaxDepth-1)
}

// Bind reads a decoded datum, whose own schema has already been applied.
func (w *Wrapper) Bind(d document.Datum) {
	w.types = nil
	w.root.Bind(d)
	if w.wrapped() {
		w.root.Bind(w.payload.Datum)
	}
}

// wrapped is not misled by a key whose columns are called schema and payload.
func (w *Wrapper) wrapped() bool {
	if !w.schema.Present() {
		return w.payload.Kind() == document.Object
	}
	return w.payload.Present() && (w.schema.Kind() == document.Object || w.schema.IsNull())
}

func (w *Wrapper) lookUp(raw string) *cachedSchema {
	const maxSchemas, largeSchema = 64, 1 << 20
	if schema, ok := w.schemas[raw]; ok {
		return schema
	}
	if len(w.schemas) == maxSchemas || len(raw) > largeSchema {
		clear(w.schemas)
	}
	var root connectSchema
	_ = stdjson.Unmarshal([]byte(raw), &root) // the parts that are not as Connect writes them say nothing
	const before, after = `{"schema":`, `,"payload":`
	schema := &cachedSchema{opening: before + raw + after}
	rootType := root.compile()
	for _, path := range w.paths {
		t := rootType
		for _, key := range path {
			t = t.Child(key)
		}
		schema.types = append(schema.types, t)
	}
	// The key is cut from opening, because raw points into the record.
	w.schemas[schema.opening[len(before):][:len(raw)]] = schema
	return schema
}

// Type returns what the current record's schema says of the field at a position.
func (w *Wrapper) Type(field int) *Type {
	if w.types == nil {
		return Undescribed
	}
	return w.types[field]
}
