package plan

import (
	"fmt"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format/registry"
)

// RegistrySource describes the source to package registry.
func (p *Plan) RegistrySource() registry.Source {
	return registry.Source{Format: p.Config.Source.Format, KeyFormat: p.Config.Source.KeyFormat, Decoded: p.Source.Format}
}

// RegistrySinks describes the sinks to package registry.
func (p *Plan) RegistrySinks() (sinks []registry.Sink) {
	for _, stage := range p.Stages {
		for _, step := range stage.Steps {
			for _, sink := range step.Sinks {
				sinks = append(sinks, registry.Sink{Topic: sink.Topic, Encoded: sink.Format, Subjects: sink.Subjects})
			}
		}
	}
	return sinks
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
	sink.Subjects = sink.Format.Subjects(c.Topic, c.Format, c.KeyFormat)
	for _, subject := range sink.Subjects {
		for _, mistake := range subject.Check() {
			b.refuse(c.At(mistake.Key), "sinks."+mistake.Key, "%s", mistake.Message)
		}
		sink.summary += fmt.Sprintf(", %s under the subject %s", subject.Format, subject.Name)
	}
}
