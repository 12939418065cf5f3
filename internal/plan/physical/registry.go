package physical

import "github.com/mullion/mullion/internal/format/registry"

// Registry describes the source to the schema registry's client.
func (s *Source) Registry() registry.Source {
	return registry.Source{Format: s.Format, KeyFormat: s.KeyFormat, Decoded: s.Decoded()}
}

// RegistrySinks describes the sinks to the schema registry's client.
func (p *Plan) RegistrySinks() []registry.Sink {
	var sinks []registry.Sink
	for _, sink := range p.Sinks() {
		sinks = append(sinks, registry.Sink{Topic: sink.Topic.Name, Encoded: sink.Encoded(), Subjects: sink.Subjects()})
	}
	return sinks
}
