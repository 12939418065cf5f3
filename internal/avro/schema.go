// Package avro reads Avro as the JSON that it stands for, and writes rows as Avro.
//
// A library parses schemas. Data is walked here, because decoding it into Go
// values would allocate for every field, and lose the order of a record's
// fields and the scale of its decimals.
package avro

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/record"
)

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInteger
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
	// The rest are logical types.
	kindTime
	kindDateText
	kindUUID
	kindDuration
	kindDecimal
	kindBigDecimal
	kindVariableDecimal
)

var primitives = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInteger, "long": kindInteger,
	"float": kindFloat, "double": kindDouble, "string": kindString, "bytes": kindBytes,
}

const day = 24 * time.Hour

var timeUnits = map[string]time.Duration{
	"date":             day,
	"timestamp-millis": time.Millisecond, "local-timestamp-millis": time.Millisecond,
	"timestamp-micros": time.Microsecond, "local-timestamp-micros": time.Microsecond,
	"timestamp-nanos": time.Nanosecond, "local-timestamp-nanos": time.Nanosecond,
}

// A node is a type. Those of a recursive schema form a cycle.
type node struct {
	kind kind
	// children are a record's fields, a union's branches, or what an array or map holds.
	children []*node
	// labels are the JSON of an enum's symbols, or of a record's names with their colons.
	labels []string
	// size is that of a fixed, or else -1.
	size  int
	scale int
	unit  time.Duration
}

// A Schema is a writer's schema. It is safe for concurrent use.
type Schema struct{ root *node }

// Parse reads a schema, after those that define the names that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	var cache avro.SchemaCache
	c := compiler{named: map[string]*node{}}
	s := &Schema{}
	for _, each := range append(slices.Clip(references), text) {
		// Kafka Connect can register names that the specification forbids.
		parsed, err := cache.Parse(each, avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		s.root = c.compile(parsed.Root(), "")
	}
	return s, c.link()
}

type compiler struct {
	named map[string]*node
	uses  []use
}

// A use is a type that is given by its name.
type use struct {
	node            *node
	namespace, name string
}

func (c *compiler) compile(s *avro.SchemaNode, namespace string) *node {
	n := &node{size: -1}
	switch s.Type {
	case "record", "error":
		n.kind, namespace = kindRecord, c.define(s, n)
		for i := range s.Fields {
			n.labels = append(n.labels, quote(s.Fields[i].Name)+":")
			n.children = append(n.children, c.compile(&s.Fields[i].Type, namespace))
		}
	case "enum":
		c.define(s, n)
		n.kind = kindEnum
		for _, symbol := range s.Symbols {
			n.labels = append(n.labels, quote(symbol))
		}
	case "fixed":
		c.define(s, n)
		n.kind, n.size = kindBytes, s.Size
	case "array":
		n.kind, n.children = kindArray, []*node{c.compile(s.Items, namespace)}
	case "map":
		n.kind, n.children = kindMap, []*node{c.compile(s.Values, namespace)}
	default:
		var primitive bool
		if n.kind, primitive = primitives[s.Type]; primitive {
			break
		}
		if s.Type != "union" || s.Branches == nil {
			c.uses = append(c.uses, use{n, namespace, s.Type})
			return n
		}
		n.kind = kindUnion
		for i := range s.Branches {
			n.children = append(n.children, c.compile(&s.Branches[i], namespace))
		}
	}
	n.annotate(s)
	return n
}

// define notes a named type, and returns its namespace.
func (c *compiler) define(s *avro.SchemaNode, n *node) string {
	if dot := strings.LastIndexByte(s.Name, '.'); dot >= 0 {
		c.named[strings.TrimPrefix(s.Name, ".")] = n
		return s.Name[:dot]
	}
	c.named[strings.TrimPrefix(s.Namespace+"."+s.Name, ".")] = n
	return s.Namespace
}

func (c *compiler) link() error {
	for _, u := range c.uses {
		target := c.named[u.namespace+"."+u.name]
		if target == nil || strings.Contains(u.name, ".") {
			target = c.named[strings.TrimPrefix(u.name, ".")]
		}
		if target == nil {
			return fmt.Errorf("unknown type %q", u.name)
		}
		*u.node = *target
	}
	return nil
}

// annotate applies a logical type, be it Avro's or Kafka Connect's. One that
// does not suit its type is ignored, as the specification asks.
func (n *node) annotate(s *avro.SchemaNode) {
	connect, _ := s.Props["connect.name"].(string)
	switch logical := s.LogicalType; {
	case n.kind == kindInteger && timeUnits[logical] != 0:
		n.kind, n.unit = kindTime, timeUnits[logical]
	case n.kind == kindInteger && format.ConnectUnit(connect) != 0 && !strings.HasSuffix(connect, "Time"):
		// A time of day stays a number.
		n.kind, n.unit = kindTime, format.ConnectUnit(connect)
	case n.kind == kindString && connect == "io.debezium.time.IsoDate":
		n.kind = kindDateText
	case n.kind == kindBytes && logical == "decimal":
		n.kind, n.scale = kindDecimal, s.Scale
	case s.Type == "bytes" && logical == "big-decimal":
		n.kind = kindBigDecimal
	case n.size == 16 && logical == "uuid":
		n.kind = kindUUID
	case n.size == 12 && logical == "duration":
		n.kind = kindDuration
	case n.kind == kindRecord && connect == "io.debezium.data.VariableScaleDecimal" &&
		len(s.Fields) == 2 && s.Fields[0].Type.Type == "int" && s.Fields[1].Type.Type == "bytes":
		n.kind = kindVariableDecimal
	}
}

func quote(text string) string { return string(record.String(text).AppendJSON(nil)) }
