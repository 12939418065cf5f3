package plan

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Describe writes the plan for a person: what runs where, and all that it needs of the cluster.
func (p *Plan) Describe(w io.Writer) error {
	out := &report{}
	out.line("Pipeline %s", p.Config.Name)
	for stage, nodes := range p.stageNodes() {
		out.line("")
		if stage == 0 {
			p.describeSource(out)
		} else {
			p.describeShuffle(out, stage)
		}
		for _, n := range nodes {
			n.describe(out)
		}
	}
	p.describeTopics(out)
	p.describeAccess(out)
	if len(p.notes) > 0 {
		out.line("\nNotes")
	}
	for _, note := range p.notes {
		out.line("  %s", note)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

type report struct{ strings.Builder }

func (r *report) line(format string, args ...any) { fmt.Fprintf(r, format+"\n", args...) }

// table writes rows whose columns are separated by tabs.
func (r *report) table(title string, rows []string) {
	r.line("\n%s", title)
	columns := tabwriter.NewWriter(r, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "  %s\n", strings.Join(rows, "\n  "))
	_ = columns.Flush() // a strings.Builder does not fail
}

func (p *Plan) describeSource(out *report) {
	c := &p.Config.Source
	out.line("Stage 0: a task for each partition of %s", strings.Join(p.Source.Topics, ", "))
	out.line("  source: %s, changelog: %s", c.Format, c.Changelog)
	out.line("    fields: %s", schemaText(p.Source.Format.Declared()))
	eventTime := "the Kafka timestamp"
	if p.Source.TimeField >= 0 {
		eventTime = c.Time.Field.Text
	}
	out.line("    event time: %s, out of order by up to %s", eventTime, duration(c.Time.OutOfOrder))
}

func (p *Plan) describeShuffle(out *report, stage int) {
	shuffle, input := p.Stages[stage].Shuffle, p.Stages[stage].Steps[0].Input
	out.line("Stage %d: a task for each partition of %s", stage, shuffle.Topic)
	if len(shuffle.Key) == 0 {
		out.line("  shuffle to one partition")
	} else {
		out.line("  shuffle by %s", list(namesAt(input, shuffle.Key)))
	}
	if shuffle.Combine != nil {
		out.line("    carries: partial results, combined before they are sent")
	} else {
		// The names of a source's hidden fields are in parentheses.
		out.line("    carries: %s", list(slices.DeleteFunc(namesAt(input, shuffle.Needed), func(name string) bool { return name[0] == '(' })))
	}
}

func (n *node) describe(out *report) {
	switch {
	case n.kind == kindRows:
	case n.kind == kindIndex || n.kind == kindTable:
		out.line("  source %s: %s", n.kind, n.summary)
	case n.stateful():
		out.line("  %s %q: %s", n.kind, n.ID, n.summary)
	default:
		out.line("  %s: %s", n.kind, n.summary)
	}
	if n.stateful() {
		out.line("    state: %s", n.state)
	}
	if n.kind != kindIndex && (n.stateful() || len(n.Sinks) > 0) {
		out.line("    output: %s", schemaText(n.Output))
		out.line("    results: %s", n.out.changes())
	}
	for _, sink := range n.Sinks {
		out.line("    sink %s: %s", sink.Topic, sink.summary)
	}
}

func (s *stream) changes() string {
	text := "insert-only"
	if s.updating() {
		text = "updating, because " + s.updates
	}
	if s.unique.missing == "" {
		text += "; unique key " + list(s.unique.fields)
	}
	return text
}

func (p *Plan) describeTopics(out *report) {
	var rows []string
	for _, name := range p.Source.Topics {
		rows = append(rows, name+"\tsource\tmust exist")
	}
	for _, topic := range p.Topics() {
		details := []string{p.partitionsText(topic)}
		for _, key := range slices.Sorted(maps.Keys(topic.Settings)) {
			details = append(details, key+"="+topic.Settings[key])
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s", topic.Name, topic.Role, strings.Join(details, ", ")))
	}
	kafka := &p.Config.Kafka
	title := "Topics (those that are written are created if missing, with the broker's replication factor)"
	if !kafka.CreateTopics {
		title = "Topics (none is created: all must exist)"
	} else if kafka.ReplicationFactor > 0 {
		title = fmt.Sprintf("Topics (those that are written are created if missing, with replication factor %d)", kafka.ReplicationFactor)
	}
	out.table(title, rows)
}

func (p *Plan) partitionsText(topic Topic) string {
	shuffle := p.Stages[topic.Stage].Shuffle
	switch {
	case !topic.Internal():
		return "any number of partitions"
	case topic.Role == MetaTopic || shuffle != nil && len(shuffle.Key) == 0:
		return "partitions=1"
	case shuffle == nil:
		return "as many partitions as " + p.Source.Topics[topic.Input]
	case shuffle.LikeSource:
		return "as many partitions as " + strings.Join(p.Source.Topics, " + ")
	}
	return fmt.Sprintf("partitions=%d", p.Config.Shuffle.Partitions)
}

func (p *Plan) describeAccess(out *report) {
	name, kafka := p.Config.Name, &p.Config.Kafka
	instance := kafka.InstanceID
	if instance == "" {
		instance = "<instance id>"
	}
	out.line("\nConsumer group: %s", name)
	out.line("Transactional id: %s-%s", name, instance)

	var rows []string
	for _, acl := range p.ACLs() {
		rows = append(rows, string(acl.Resource)+"\t"+acl.Pattern()+"\t"+strings.Join(acl.Operations, ", "))
	}
	out.table("ACLs (reset also needs Delete on the group and the internal topics)", rows)
}
