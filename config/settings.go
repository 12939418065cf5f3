package config

import (
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"
)

// A Setting gives one key of a pipeline file its value from outside a YAML file, as SQL's SET does.
type Setting struct {
	// Key is the path from the top of a pipeline file, such as "state.memory".
	Key Name
	// Value is spelt as in a pipeline file, and its variables are not expanded yet. A list has commas between its items.
	Value Name
}

// Settings are the keys that a Setting can give: all that say how a pipeline runs, and not what it computes.
type Settings struct {
	Section
	Runtime
	Source SourceSettings `key:"source" doc:"What holds for every source."`
}

// SourceSettings hold for every source.
type SourceSettings struct {
	Section
	Time Time `key:"time" doc:"Event time and watermarks."`
}

// ParseSettings reads settings with the rules, the defaults and the errors of a YAML file that holds the same keys.
// The name must be among them.
func ParseSettings(fileName string, settings []Setting) (*Settings, Errors) {
	p := &parser{file: fileName}
	root := &yaml.Node{Kind: yaml.MappingNode, Line: fileStart.Line, Column: fileStart.Column}
	for _, setting := range settings {
		insertSetting(root, setting)
	}
	s := &Settings{}
	p.decode(place{node: root, keyPos: fileStart}, reflect.ValueOf(s).Elem())
	for _, key := range []string{"field", "out_of_order"} {
		if s.Source.Time.Has(key) {
			p.report(s.Source.Time.KeyAt(key), "source.time."+key, "this differs from table to table; declare a WATERMARK")
		}
	}

	whole := &Pipeline{Section: s.Section, Runtime: s.Runtime}
	p.check(whole)
	whole.deriveDefaults()
	s.Runtime = whole.Runtime
	return s, p.errors.Sorted()
}

// insertSetting adds a setting to the document, with a mapping for each part of its key but the last.
func insertSetting(root *yaml.Node, setting Setting) {
	const deepest = 4 // kafka.sasl.extensions.NAME
	path := strings.SplitN(setting.Key.Text, ".", deepest)
	mapping := root
	for _, key := range path[:len(path)-1] {
		mapping = childMapping(mapping, key, setting.Key.Pos)
	}
	value := quotedNode(setting.Value.Text, setting.Value.Pos)
	if isListKey(reflect.TypeFor[Settings](), path) {
		value.Kind = yaml.SequenceNode
		for item := range strings.SplitSeq(setting.Value.Text, ",") {
			value.Content = append(value.Content, quotedNode(item, setting.Value.Pos))
		}
	}
	mapping.Content = append(mapping.Content, quotedNode(path[len(path)-1], setting.Key.Pos), value)
}

// childMapping returns the mapping under a key, which it adds if there is none. If the key already has a
// plain value it then stands twice, and the decoder refuses that.
func childMapping(parent *yaml.Node, key string, pos Position) *yaml.Node {
	for i := 0; i < len(parent.Content); i += 2 {
		if parent.Content[i].Value == key && parent.Content[i+1].Kind == yaml.MappingNode {
			return parent.Content[i+1]
		}
	}
	child := &yaml.Node{Kind: yaml.MappingNode, Line: pos.Line, Column: pos.Column}
	parent.Content = append(parent.Content, quotedNode(key, pos), child)
	return child
}

func quotedNode(text string, pos Position) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle, Value: text, Line: pos.Line, Column: pos.Column}
}

func isListKey(t reflect.Type, path []string) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if len(path) == 0 || !isSection(t) {
		return len(path) == 0 && t == reflect.TypeFor[[]string]()
	}
	field, found := fieldByKey(t, path[0])
	return found && isListKey(field.Type, path[1:])
}

// Expand replaces ${VAR} and ${VAR:-default} in a value, as Parse does.
func Expand(text string) (string, error) { return expand(text) }

// CheckTopic says what is wrong with the name of a topic, if anything.
func CheckTopic(name string) error {
	if err := notEmpty(name); err != nil {
		return err
	}
	return checkKafkaName(name, maxTopicName)
}
