package format

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A wrapped is a document that may come inside Kafka Connect's wrapper,
// {"schema":…,"payload":…}. Its nodes describe the payload.
type wrapped struct {
	document
	schema, payload *node
	// paths leads from the payload to each declared field.
	paths [][]string
	// logical is what the last text's schema says of each field, or nil without a schema.
	logical []logicalType

	// A schema is most of each event, and changes only with its table.
	schemas map[string]*connectSchema
	latest  *connectSchema
}

type connectSchema struct {
	// opening is how Connect starts a text with this schema, up to the payload.
	opening string
	logical []logicalType
}

func (w *wrapped) expectWrapper(paths [][]string) {
	w.schema, w.payload = w.root.want("schema"), w.root.want("payload")
	w.paths, w.schemas = paths, map[string]*connectSchema{}
}

func (w *wrapped) forget() {
	w.root.forget()
	w.text, w.logical = "", nil
}

// unwrap parses a text, with or without the wrapper.
func (w *wrapped) unwrap(text string) error {
	if w.latest != nil && strings.HasPrefix(text, w.latest.opening) && text[len(text)-1] == '}' {
		payload := text[len(w.latest.opening) : len(text)-1]
		if !strings.HasPrefix(payload, byteOrderMark) && w.parse(payload, MaxDepth-1) == nil {
			w.logical = w.latest.logical
			return nil
		}
	}
	w.logical = nil
	if err := w.parse(text, MaxDepth); err != nil || !w.isWrapper() {
		return err
	}
	if w.schema.isObject() {
		w.latest = w.lookUp(w.schema.raw)
		w.logical = w.latest.logical
	}
	return w.parse(w.payload.raw, MaxDepth-1)
}

// isWrapper is not misled by a key whose columns are called schema and payload.
func (w *wrapped) isWrapper() bool {
	if w.schema.raw == "" {
		return w.payload.isObject()
	}
	return w.payload.raw != "" && (w.schema.isObject() || w.schema.isNull())
}

func (w *wrapped) lookUp(raw string) *connectSchema {
	const cachedSchemas, largeSchema = 64, 1 << 20
	if schema, ok := w.schemas[raw]; ok {
		return schema
	}
	if len(w.schemas) == cachedSchemas || len(raw) > largeSchema {
		clear(w.schemas)
	}
	var root schemaField
	_ = json.Unmarshal([]byte(raw), &root) // the parts that are not as Connect writes them say nothing
	const before, after = `{"schema":`, `,"payload":`
	schema := &connectSchema{opening: before + raw + after}
	for _, path := range w.paths {
		schema.logical = append(schema.logical, root.at(path).logicalType())
	}
	w.schemas[schema.opening[len(before):][:len(raw)]] = schema
	return schema
}

func (w *wrapped) logicalType(field int) logicalType {
	if w.logical == nil {
		return logicalType{}
	}
	return w.logical[field]
}

// A schemaField is a schema as Connect's JsonConverter writes it.
type schemaField struct {
	Field      string        `json:"field"`
	Type       string        `json:"type"`
	Name       string        `json:"name"`
	Fields     []schemaField `json:"fields"`
	Parameters struct {
		Scale json.Number `json:"scale"`
	} `json:"parameters"`
}

// at returns an empty schema for a path that it does not describe.
func (s schemaField) at(path []string) schemaField {
	for _, key := range path {
		i := slices.IndexFunc(s.Fields, func(f schemaField) bool { return f.Field == key })
		if i < 0 {
			return schemaField{}
		}
		s = s.Fields[i]
	}
	return s
}

var timeUnits = map[string]time.Duration{
	"org.apache.kafka.connect.data.Date":      day,
	"org.apache.kafka.connect.data.Time":      time.Millisecond,
	"org.apache.kafka.connect.data.Timestamp": time.Millisecond,
	"io.debezium.time.Date":                   day,
	"io.debezium.time.Time":                   time.Millisecond,
	"io.debezium.time.MicroTime":              time.Microsecond,
	"io.debezium.time.NanoTime":               time.Nanosecond,
	"io.debezium.time.Timestamp":              time.Millisecond,
	"io.debezium.time.MicroTimestamp":         time.Microsecond,
	"io.debezium.time.NanoTimestamp":          time.Nanosecond,
}

func (s schemaField) logicalType() logicalType {
	scale, err := strconv.ParseInt(string(s.Parameters.Scale), 10, 16)
	switch {
	case s.Name == "org.apache.kafka.connect.data.Decimal" && err == nil:
		return logicalType{form: scaledBytes, scale: int(scale)}
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		return logicalType{form: scaleAndBytes}
	case s.Name == "io.debezium.time.IsoDate":
		return logicalType{form: dateText}
	case timeUnits[s.Name] != 0:
		return logicalType{form: countOfUnits, unit: timeUnits[s.Name]}
	case s.Type == "string":
		return logicalType{form: plainText}
	}
	return logicalType{}
}
