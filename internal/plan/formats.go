package plan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
)

// A Subject is where the schema of a sink's keys or values is registered.
type Subject struct {
	Name string
	// Format is config.Avro or config.Protobuf.
	Format string
	Key    bool
	Shape  format.Shape
}

func (b *builder) checkSourceFormat(c *config.Source) {
	switch binary := config.InRegistry(c.Format); {
	case c.Refused("format"):
	case binary && c.Changelog == config.Debezium:
		b.ignore(&c.Section, "source", "decimal_strings", "with format: %s, whose schema says what a string is", c.Format)
	case !binary:
		b.ignore(&c.Section, "source", "key_format", "with format: %s", c.Format)
	}
}

// addSubjects notes the parts of a sink's records that are in the registry's wire format.
func (b *builder) addSubjects(sink *Sink, c *config.Sink) {
	add := func(key string, subject Subject) {
		if config.InRegistry(subject.Format) {
			b.checkSchemaNames(subject, c, key)
			sink.Subjects = append(sink.Subjects, subject)
			sink.summary += fmt.Sprintf(", %s under the subject %s", subject.Format, subject.Name)
		}
	}
	add("key_format", Subject{Name: c.Topic + "-key", Format: c.KeyFormat, Key: true, Shape: sink.Format.KeyShape()})
	add("format", Subject{Name: c.Topic + "-value", Format: c.Format, Shape: sink.Format.ValueShape()})
}

var schemaName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (b *builder) checkSchemaNames(subject Subject, c *config.Sink, key string) {
	names := subject.Shape.Fields.Names()
	if subject.Shape.OpField != "" {
		names = append(names, subject.Shape.OpField)
	}
	folded := map[string]string{}
	for _, name := range names {
		fold := strings.ToLower(strings.ReplaceAll(name, "_", ""))
		if !schemaName.MatchString(name) {
			b.refuse(c.At(key), "sinks."+key, "%s cannot name a field in %s, which takes a-z, A-Z, digits and _; rename it", format.Quote(name), subject.Format)
		} else if other, taken := folded[fold]; taken && subject.Format == config.Protobuf {
			b.refuse(c.At(key), "sinks."+key, "%q and %q differ only in case or _, which protobuf does not allow; rename one", other, name)
		}
		folded[fold] = name
	}
}
