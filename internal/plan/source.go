package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/normalize"
	"github.com/mullion/mullion/record"
)

// The kinds of the steps that a source brings with it.
const (
	kindIndex = "index"
	kindTable = "table"
	// kindRows feeds the sinks of a pipeline that has no steps.
	kindRows = "rows"
)

func (b *builder) source(c *config.Source) *stream {
	spec := b.sourceSpec(c)
	out := &stream{opaque: c.Refused("fields")}
	for _, f := range spec.Fields {
		out.schema = append(out.schema, record.Field{Name: f.Name, Type: f.Type})
	}
	primaryKey, keyKnown := b.fields(out, c.PrimaryKey, "source.primary_key")
	partitionedBy, _ := b.fields(out, c.PartitionedBy, "source.partitioned_by")
	spec.PrimaryKey = positions(out.schema, primaryKey.Names())
	b.plan.Source = Source{
		Topics:        b.sourceTopics(c),
		Format:        b.sourceFormat(c, spec),
		TimeField:     b.timeField(out, c.Time.Field),
		PartitionedBy: positions(out.schema, partitionedBy.Names()),
		OutOfOrder:    c.Time.OutOfOrder.Milliseconds(),
		MaxFuture:     c.Time.MaxFuture.Milliseconds(),
	}
	b.checkSourceKeys(c)
	b.checkSourceFormat(c)
	b.plan.origin = sourceSettings(c, spec)

	if len(partitionedBy) > 0 {
		out.partitionings = append(out.partitionings, partitionedBy.Names())
	}
	if c.Changelog != config.Append {
		out.updates = fmt.Sprintf("the source has changelog: %s", c.Changelog)
	}
	out.unique.missing = "the source's rows have none; get one from aggregate, window or deduplicate"
	if keepsTable(c) {
		b.sourceTable(c, spec, out)
	}
	out.unique.inDoubt = !keyKnown || c.Refused("primary_key") || c.Refused("changelog") || !keepsTable(c) && c.Has("primary_key")
	return out
}

func keepsTable(c *config.Source) bool {
	return c.Changelog == config.Upsert || c.Changelog == config.Debezium
}

func (b *builder) sourceTopics(c *config.Source) []string {
	var topics []string
	for _, topic := range c.Topics {
		if topic.Text != "" && slices.Contains(topics, topic.Text) {
			b.refuse(topic.Pos, "source.topics", "%s is listed twice; remove one", format.Quote(topic.Text))
		}
		topics = append(topics, topic.Text)
	}
	return topics
}

func (b *builder) sourceSpec(c *config.Source) format.SourceSpec {
	path := func(text string, pos config.Position, key string) format.Path {
		if text == "" {
			return format.Path{}
		}
		parsed, err := format.ParsePath(text)
		if err != nil {
			b.refuse(pos, key, "%v", err)
		}
		return parsed
	}
	spec := format.SourceSpec{
		Topics:      len(c.Topics),
		Changelog:   format.Changelog(c.Changelog),
		OpField:     c.OpField,
		Explode:     path(c.Explode, c.At("explode"), "source.explode"),
		DecimalText: c.DecimalStrings == "text" || config.InRegistry(c.Format),
	}
	for _, f := range c.Fields {
		spec.Fields = append(spec.Fields, format.FieldSpec{
			Name: f.Name.Text, Type: f.Value.Type.Type, Unit: f.Value.Type.Unit,
			From: path(f.Value.From, f.Value.At("from"), "source.fields."+f.Name.Text+".from"),
		})
	}
	return spec
}

// sourceFormat returns nil after an error.
func (b *builder) sourceFormat(c *config.Source, spec format.SourceSpec) *format.Source {
	// What was refused is left out of the spec, where it would only be refused again.
	explodeInDoubt := c.Refused("explode") || c.Has("explode") && spec.Explode.Root == 0
	spec.Fields = slices.Clone(spec.Fields)
	for i, f := range spec.Fields {
		if f.Type.Kind == record.KindNull || explodeInDoubt && f.From.Root == format.FromItem {
			spec.Fields[i] = format.FieldSpec{Name: f.Name, Type: record.Type{Kind: record.KindString}}
		}
	}
	if c.Refused("changelog") {
		spec.PrimaryKey = nil
	}
	source, err := format.NewSource(spec)
	if err != nil {
		b.refuseSpec(err, func(e *format.SpecError) (config.Position, string) {
			for _, f := range c.Fields {
				if e.Field != "" && f.Name.Text == e.Field {
					return f.Value.At("from"), "source.fields." + e.Field
				}
			}
			return c.At(e.Key), "source." + e.Key
		})
	}
	return source
}

func (b *builder) timeField(rows *stream, name config.Name) int {
	found, ok := b.fields(rows, []config.Name{name}, "source.time.field")
	if !ok {
		return -1
	}
	if kind := found[0].Type.Kind; kind != record.KindTimestamp && kind != record.KindNull {
		b.refuse(name.Pos, "source.time.field", "%q is declared as %s; declare it as timestamp, or as timestamp(s) if it counts seconds",
			name.Text, found[0].Type)
	}
	return rows.schema.Index(name.Text)
}

func (b *builder) checkSourceKeys(c *config.Source) {
	b.onlyWithChangelog(c, "op_field", config.Retract)
	b.onlyWithChangelog(c, "decimal_strings", config.Debezium)
	if c.Has("partitioned_by") && len(c.Topics) > 1 {
		b.refuse(c.KeyAt("partitioned_by"), "source.partitioned_by",
			"with several topics, equal values are in several partitions; remove it, and the rows are shuffled")
	}
}

func (b *builder) onlyWithChangelog(c *config.Source, key string, needed config.Changelog) {
	switch {
	case !c.Has(key) || c.Changelog == needed || c.Refused("changelog"):
	case c.Has("changelog"):
		b.ignore(&c.Section, "source", key, "with changelog: %s", c.Changelog)
	default: // it was most likely forgotten, and every delete would count as an insert
		b.refuse(c.KeyAt(key), "source."+key, "is for changelog: %s, but the default is append; set changelog, or remove it", needed)
	}
}

// sourceTable adds the steps that turn the events of an upsert or debezium
// source into a changelog, and says in out how its rows are keyed and placed.
func (b *builder) sourceTable(c *config.Source, spec format.SourceSpec, out *stream) {
	primaryKey := namesAt(out.schema, spec.PrimaryKey)
	out.unique = uniqueKey{fields: primaryKey}
	for _, f := range spec.Fields {
		// The table itself relies on each Kafka key staying in its partition. But
		// only a string tells all keys apart, another topic may have the same key,
		// and a Debezium event may have none.
		isKey := f.From.Root == format.FromKey && len(f.From.Keys) == 0 && f.Type.Kind == record.KindString
		if isKey && len(c.Topics) == 1 && (c.Changelog == config.Upsert || slices.Contains(primaryKey, f.Name)) {
			out.partitionings = append(out.partitionings, []string{f.Name})
			if len(out.unique.fields) == 0 {
				out.unique.fields = []string{f.Name}
			}
		}
	}
	if len(out.unique.fields) == 0 {
		out.unique.missing = "no field is known to identify the source's rows; set source.primary_key"
	}
	shuffled := len(primaryKey) > 0 && !out.holdsGroups(primaryKey)
	if shuffled {
		out.partitionings = [][]string{primaryKey}
	}

	source := b.plan.Source.Format
	if source == nil {
		return
	}
	layout, events := source.Layout(), source.Schema()
	if source.NeedsIndex() {
		b.add(&node{
			Step: Step{ID: "source#index", Input: events, New: func(env operator.Env) (operator.Operator, error) {
				return normalize.NewIndex(layout, env), nil
			}},
			kind: kindIndex, out: &stream{schema: events, updates: out.updates},
			summary: "finds the rows that a tombstone deletes", state: "the primary keys under each Kafka key",
		})
	}
	keyText := "Kafka key"
	if len(primaryKey) > 0 {
		keyText = list(primaryKey)
	}
	b.add(&node{
		Step: Step{ID: "source#table", Input: events, New: func(env operator.Env) (operator.Operator, error) {
			return normalize.New(layout, env), nil
		}},
		kind: kindTable, out: out, key: primaryKey, shuffled: shuffled, likeSource: true, wholeRows: true,
		summary: "turns events into changes", state: "the last row per " + keyText,
	})
}

// sourceSettings lists what must not change about a source. The fields of an
// append source may, as a map could change them; those of any other decide what
// its retractions look like.
func sourceSettings(c *config.Source, spec format.SourceSpec) settings {
	var topics, primaryKey, fields []string
	for _, topic := range c.Topics {
		topics = append(topics, topic.Text)
	}
	for _, i := range spec.PrimaryKey {
		primaryKey = append(primaryKey, spec.Fields[i].Name)
	}
	s := settings{"topics": list(topics), "changelog": string(c.Changelog)}
	s.setIf(c.Time.Field.Text != "", "time.field", c.Time.Field.Text)
	s.setIf(spec.Explode.Root != 0, "explode", spec.Explode.String())
	s.setIf(len(primaryKey) > 0, "primary_key", list(primaryKey))
	if c.Changelog == config.Append {
		return s
	}
	for _, f := range spec.Fields {
		fields = append(fields, f.Name)
		s["fields."+f.Name] = fieldSetting(f, spec.Explode.Root != 0)
	}
	s.setIf(keepsTable(c), "the order of fields", list(fields))
	// A change of format may respell the keys and the values that retractions must match.
	s.setIf(config.InRegistry(c.Format), "format", c.Format+" with key_format: "+c.KeyFormat)
	s.setIf(c.Changelog == config.Debezium, "decimal_strings", c.DecimalStrings)
	return s
}

func fieldSetting(f format.FieldSpec, exploded bool) string {
	text := f.Type.String()
	if f.Unit != 0 && f.Unit != time.Millisecond {
		text += " in units of " + f.Unit.String()
	}
	usual := format.Path{Root: format.FromValue, Keys: []string{f.Name}}
	if exploded {
		usual.Root = format.FromItem
	}
	if f.From.Root != 0 && f.From.String() != usual.String() {
		text += " from " + f.From.String()
	}
	return text
}
