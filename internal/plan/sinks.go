package plan

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/record"
)

func (b *builder) sinks(end *node) {
	for i := range b.plan.Config.Sinks {
		c := &b.plan.Config.Sinks[i]
		if feeder := b.feeder(c, end); feeder != nil {
			feeder.Sinks = append(feeder.Sinks, b.sink(feeder.out, c))
		}
	}
}

// feeder returns the step whose results a sink writes, or nil if that is unknown.
func (b *builder) feeder(c *config.Sink, end *node) *node {
	if c.Refused("from") {
		return nil
	}
	if !c.Has("from") {
		return end
	}
	var ids []string
	for _, result := range b.ids {
		if result.id.Text == c.From.Text {
			return result.node
		}
		ids = append(ids, result.id.Text)
	}
	if !b.idsInDoubt {
		b.refuseUnknown(c.From, "sinks.from", "stateful step", ids)
	}
	return nil
}

func (b *builder) sink(in *stream, c *config.Sink) Sink {
	sink := Sink{
		Topic:     c.Topic,
		Where:     b.compileAs(in, c.Where, record.KindBool, "sinks.where"),
		Compacted: c.Changelog == config.Upsert,
	}
	if c.Changelog != config.Retract {
		b.ignore(&c.Section, "sinks", "op_field", "with changelog: %s", c.Changelog)
	}
	if c.Changelog == config.Append && in.updating() && !c.Refused("changelog") {
		b.refuse(c.At("changelog"), "sinks.changelog", "the results update, because %s, and append cannot take a row back; "+
			"write changelog: retract (each change, with an op field), upsert (the latest row per key) or debezium (before and after)", in.updates)
	}
	key, known := b.sinkKey(in, c)
	spec := format.SinkSpec{
		Schema: in.schema, Changelog: format.Changelog(c.Changelog), OpField: c.OpField,
		Key: positions(in.schema, key), RawKey: known && c.KeyFormat == "raw", Updating: in.updating(),
	}
	if c.Refused("op_field") {
		return sink
	}
	var err error
	if sink.Format, err = format.NewSink(spec); err != nil {
		b.refuseSpec(err, func(e *format.SpecError) (config.Position, string) { return c.At(e.Key), "sinks." + e.Key })
	}
	sink.summary = fmt.Sprintf("%s, key %s", c.Changelog, list(key))
	if len(key) == 0 {
		sink.summary = fmt.Sprintf("%s, no key fields", c.Changelog)
	} else if spec.RawKey {
		sink.summary += " as text"
	}
	if sink.Format != nil {
		b.addSubjects(&sink, c)
	}
	if sink.Where != nil {
		sink.summary += ", where " + sink.Where.Text
	}
	return sink
}

// sinkKey returns the fields of a sink's Kafka key, and false if an error left them in doubt.
func (b *builder) sinkKey(in *stream, c *config.Sink) (key []string, known bool) {
	given, known := b.fields(in, c.Key, "sinks.key")
	known = known && !c.Refused("key") && !c.Refused("changelog") && !in.unique.inDoubt
	needsUnique := c.Changelog == config.Upsert || c.Changelog == config.Debezium
	switch {
	case c.Has("key"):
		key = given.Names()
	case needsUnique:
		key = in.unique.fields
	default:
		key = in.groupKey
	}
	if !needsUnique || !known {
		return key, known
	}
	if in.unique.missing != "" {
		b.refuse(c.At("changelog"), "sinks.changelog", "%s needs a unique key, but %s, or write changelog: retract", c.Changelog, in.unique.missing)
		return key, false
	}
	lacking := slices.DeleteFunc(in.unique.required(), func(field string) bool { return slices.Contains(key, field) })
	if len(lacking) > 0 {
		b.refuse(c.At("key"), "sinks.key", "%s needs a key that holds the unique key %s, or rows would overwrite each other; add %s",
			c.Changelog, list(in.unique.required()), brief(lacking))
	}
	return key, true
}
