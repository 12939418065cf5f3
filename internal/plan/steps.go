package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/record"
)

// maxFields bounds the width of a row.
const maxFields = 2000

// A namedResult is the output of a stateful step of the file.
type namedResult struct {
	id   config.Name
	node *node
}

// steps plans the file's steps, and returns the node whose output is the end of the pipeline.
func (b *builder) steps(in *stream) *node {
	c := b.plan.Config
	if c.Refused("steps") {
		in, b.idsInDoubt = unknownStream(), true
	}
	for i := range c.Steps {
		n := b.step(in, &c.Steps[i], i+1)
		if len(n.out.schema) > maxFields {
			b.refuse(c.Steps[i].Pos, n.kind, "gives rows of %d fields; the limit is %d, so drop some with keep", len(n.out.schema), maxFields)
			n.out = unknownStream()
		}
		n.Input = in.schema
		in = b.add(n).out
	}
	if len(b.plan.nodes) == 0 || c.Refused("steps") {
		b.add(&node{Step: Step{ID: "source#rows", Input: in.schema}, kind: kindRows, out: in})
	}
	return b.plan.nodes[len(b.plan.nodes)-1]
}

func (b *builder) add(n *node) *node {
	n.Output = n.out.schema
	if n.New != nil {
		n.Region = 1
		for _, earlier := range b.plan.nodes {
			n.Region = max(n.Region, earlier.Region+1)
		}
	}
	b.plan.nodes = append(b.plan.nodes, n)
	return n
}

func (b *builder) step(in *stream, c *config.Step, position int) *node {
	// No id of the user's can hold a "#".
	n := &node{Step: Step{ID: fmt.Sprintf("%s#%d", c.Choice(), position)}, kind: c.Choice(), settings: settings{}}
	if n.kind != "filter" && c.Refused(n.kind) { // whatever it was meant to say, a filter changes no field
		n.kind = ""
	}
	switch n.kind {
	case "filter":
		b.filter(n, in, c.Filter)
	case "map":
		b.mapFields(n, in, c.Map)
	case "keep":
		b.keep(n, in, c.Keep)
	case "aggregate":
		b.aggregate(b.name(n, c), in, c.Aggregate)
	case "window":
		b.window(b.name(n, c), in, c.Window)
	case "top":
		b.top(b.name(n, c), in, c.Top)
	case "deduplicate":
		b.deduplicate(b.name(n, c), in, c.Deduplicate)
	default:
		n.out = unknownStream()
		b.idsInDoubt = true
	}
	return n
}

// name gives a stateful step its id.
func (b *builder) name(n *node, c *config.Step) *node {
	id := c.ID()
	if id.Text == "" {
		id = config.Name{Text: fmt.Sprintf("%s-%d", n.kind, len(b.ids)+1), Pos: c.Pos}
	}
	for _, earlier := range b.ids {
		if earlier.id.Text == id.Text {
			b.refuse(id.Pos, n.kind+".id", "%q is already the id of the step on line %d; give one of them another", id.Text, earlier.id.Pos.Line)
		}
	}
	n.ID = id.Text
	b.ids = append(b.ids, namedResult{id, n})
	return n
}

func (b *builder) filter(n *node, in *stream, condition config.Expr) {
	n.out = in
	if n.Filter = b.compileAs(in, condition, record.KindBool, "filter"); n.Filter != nil {
		n.summary, n.effect = n.Filter.Text, n.Filter.Text
	}
}

func (b *builder) mapFields(n *node, in *stream, entries []config.Named[config.Expr]) {
	out := *in
	out.schema = slices.Clone(in.schema)
	for i := range in.schema {
		n.Project = append(n.Project, exprlang.Field(in.schema, i))
	}
	var definitions []string
	for _, entry := range entries {
		name, path := entry.Name.Text, "map."+entry.Name.Text
		compiled := b.compile(in, entry.Value, exprlang.Env{Fields: in.schema}, path)
		i := in.schema.Index(name)
		if i < 0 {
			i = len(out.schema)
			out.schema, n.Project = append(out.schema, record.Field{Name: name}), append(n.Project, nil)
		} else if compiled != nil && compiled.Type.Kind == record.KindNull {
			compiled = b.convert(compiled, entry.Value, in.schema[i].Type, path) // nil blanks a field
		}
		out.schema[i].Type, n.Project[i] = b.typeOf(compiled, entry.Value, path), compiled
		if compiled == nil {
			continue
		}
		definitions = append(definitions, name+": "+compiled.Text)
		if copied, isCopy := compiled.Field(); !isCopy || copied != i {
			out.forget(name, fmt.Sprintf("the map on line %d replaces", entry.Name.Pos.Line))
		}
	}
	n.out, n.summary = &out, "{"+strings.Join(definitions, ", ")+"}"
	slices.Sort(definitions)
	n.effect = "{" + strings.Join(definitions, ", ") + "}"
}

func (b *builder) keep(n *node, in *stream, names []config.Name) {
	out := *in
	var known bool
	out.schema, known = b.fields(in, names, "keep")
	out.opaque = false
	kept := out.schema.Names()
	for _, i := range positions(in.schema, kept) {
		n.Project = append(n.Project, exprlang.Field(in.schema, i))
	}
	for _, f := range in.schema {
		if !slices.Contains(kept, f.Name) {
			out.forget(f.Name, fmt.Sprintf("the keep on line %d drops", names[0].Pos.Line))
			out.groupKey = without(out.groupKey, f.Name)
		}
	}
	out.unique.inDoubt = in.unique.inDoubt || !known
	n.out, n.summary, n.effect = &out, list(kept), list(slices.Sorted(slices.Values(kept)))
}

// group places a stateful step by the fields under key, shuffling if it must. It
// returns them, and starts the step's output with what all such steps share.
func (b *builder) group(n *node, in *stream, c *config.Section, key string, names []config.Name) record.Schema {
	fields, known := b.fields(in, names, n.kind+"."+key)
	n.key = fields.Names()
	n.shuffled = !in.holdsGroups(n.key)
	n.out = &stream{
		opaque:   c.Refused(key),
		timeless: in.timeless, lateness: in.lateness,
		unique:   uniqueKey{fields: n.key, inDoubt: !known || c.Refused(key)},
		groupKey: n.key, partitionings: [][]string{n.key},
	}
	if !n.shuffled {
		n.out.partitionings = slices.DeleteFunc(slices.Clone(in.partitionings), func(p []string) bool { return !subset(p, n.key) })
	}
	n.settings[key] = list(n.key)
	n.summary = "over the whole stream"
	if len(n.key) > 0 {
		n.summary = "by " + list(n.key)
	}
	return fields
}

// expire checks a step's ttl, and returns it in milliseconds.
func (b *builder) expire(n *node, in *stream, c *config.Section, ttl time.Duration) int64 {
	if ttl == 0 {
		return 0
	}
	if in.updating() {
		b.refuse(c.KeyAt("ttl"), n.kind+".ttl", "a ttl needs insert-only input, since a row may be retracted after its group has expired, but %s; remove the ttl", in.updates)
	}
	n.timeDriven = true
	n.settings["ttl"] = duration(ttl)
	return ttl.Milliseconds()
}

// loseTime records that a step's results have no fixed event time.
func (n *node) loseTime(what string) {
	n.out.timeless = cmp.Or(n.out.timeless, fmt.Sprintf("%s %q", what, n.ID))
	n.out.windowMarks = nil
}

func duration(d time.Duration) string { return config.Span{Duration: d}.String() }

// retention says for how long a step keeps its groups.
func retention(ttl time.Duration) string {
	if ttl == 0 {
		return ", with no ttl"
	}
	return ", until " + duration(ttl) + " after its newest row"
}
