package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/dedup"
	"github.com/mullion/mullion/internal/operator/groupagg"
	"github.com/mullion/mullion/internal/operator/keyed"
	"github.com/mullion/mullion/internal/operator/topn"
	"github.com/mullion/mullion/record"
)

func (b *builder) aggregate(n *node, in *stream, c *config.Aggregate) {
	key := b.group(n, in, &c.Section, "group_by", c.GroupBy)
	sel := b.selection(n, in, key, len(key), c.Select)
	if len(c.Select) == 0 && len(c.GroupBy) == 0 && !c.Refused("select") && !c.Refused("group_by") {
		b.refuse(c.At("select"), "aggregate.select", "is empty, and so is group_by; add an entry such as rows: count()")
	}
	n.out.schema = b.extend(n, key, "select", sel.fields, entryNames(c.Select))
	n.out.opaque = n.out.opaque || c.Refused("select")
	n.out.updates = fmt.Sprintf("aggregate %q revises its results", n.ID)
	n.loseTime("aggregate")

	spec := groupagg.Spec{
		Grouping: keyed.Grouping{Input: in.schema, Key: positions(in.schema, n.key), TTL: b.expire(n, in, &c.Section, c.TTL)},
		Calls:    sel.bindCalls, Select: sel.bindResults, EveryChange: c.Emit == config.EveryChange,
	}
	n.New = func(env operator.Env) (operator.Operator, error) { return groupagg.New(spec, env), nil }
	n.inspect = spec.Inspect
	if !in.updating() && aggregates.Combinable(sel.bindCalls(&operator.Counters{})) && !spec.EveryChange && spec.TTL == 0 {
		n.combine = &Combine{Calls: sel.bindCalls}
	}
	n.summary += ", emit: " + string(c.Emit)
	n.state = sel.state() + " per group" + retention(c.TTL)
}

// extend appends to a step's output the fields that its entries define, refusing names that are taken.
func (b *builder) extend(n *node, schema record.Schema, key string, fields record.Schema, names []config.Name) record.Schema {
	extended := slices.Clone(schema)
	for i, f := range fields {
		if schema.Index(f.Name) < 0 {
			extended = append(extended, f)
			continue
		}
		owner := "a field of the input"
		if slices.Contains(n.key, f.Name) {
			owner = "a field of group_by"
		} else if n.kind == "window" {
			owner = "a bound of the window"
		}
		b.refuse(names[i].Pos, n.kind+"."+key, "%q is already in the output, as %s; choose another name", f.Name, owner)
	}
	return extended
}

func entryNames[T any](entries []config.Named[T]) []config.Name {
	names := make([]config.Name, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names
}

func (b *builder) top(n *node, in *stream, c *config.Top) {
	b.group(n, in, &c.Section, "group_by", c.GroupBy)
	spec := topn.Spec{
		Grouping: keyed.Grouping{Input: in.schema, Key: positions(in.schema, n.key), TTL: b.expire(n, in, &c.Section, c.TTL)},
		OrderBy:  b.orderBy(n, in, c.OrderBy), Limit: c.Limit, Ranked: c.Rank.Text != "", Updating: in.updating(),
		PerWindow: !in.updating() && slices.ContainsFunc(in.windowMarks, func(bound string) bool { return slices.Contains(n.key, bound) }),
		Lateness:  in.lateness.Milliseconds(),
	}
	n.New = func(env operator.Env) (operator.Operator, error) { return topn.New(spec, env), nil }
	n.inspect, n.caption = spec.Inspect, fmt.Sprintf("the first %d", c.Limit)
	n.wholeRows, n.storesRows = true, true
	n.settings["limit"] = strconv.Itoa(c.Limit)
	n.summary = fmt.Sprintf("the first %d in the order %s, %s", c.Limit, n.settings["order_by"], n.summary)
	b.rank(n, in, c)

	n.state = fmt.Sprintf("up to %d rows per group", c.Limit) + retention(c.TTL)
	switch {
	case spec.PerWindow:
		b.ignore(&c.Section, "top", "ttl", "here, where each group is emitted and forgotten as its window ends")
		delete(n.settings, "ttl")
		n.timeDriven, n.out.windowMarks = true, in.windowMarks
		n.settings["emitting"] = "once per window"
		n.state = fmt.Sprintf("up to %d rows per group, until its window ends", c.Limit)
		return
	case in.updating():
		n.state = "every row, since any may move up"
	case in.opaque || n.out.unique.inDoubt:
		return // it may have been meant to emit once per window
	}
	n.out.updates = fmt.Sprintf("top %q revises its results", n.ID)
	n.loseTime("top")
}

func (b *builder) orderBy(n *node, in *stream, terms []config.Ordering) []topn.Order {
	var names []config.Name
	for _, term := range terms {
		names = append(names, term.Field)
	}
	b.fields(in, names, "top.order_by")
	var orders []topn.Order
	var texts []string
	for _, term := range terms {
		i := in.schema.Index(term.Field.Text)
		if i >= 0 && in.schema[i].Type.Kind == record.KindJSON {
			b.refuse(term.Field.Pos, "top.order_by", "%q is json, which has no order; order by a field of another type", term.Field.Text)
		}
		text := term.Field.Text
		if term.Descending {
			text += " desc"
		}
		orders, texts = append(orders, topn.Order{Field: i, Descending: term.Descending}), append(texts, text)
	}
	n.settings["order_by"] = list(texts)
	return orders
}

// rank completes the output of a top.
func (b *builder) rank(n *node, in *stream, c *config.Top) {
	n.out.schema, n.out.opaque = in.schema, in.opaque || c.Refused("rank")
	inDoubt := n.out.unique.inDoubt || c.Refused("rank")
	if c.Rank.Text == "" {
		n.out.unique = uniqueKey{missing: fmt.Sprintf("top %q has none without a rank; add one, as in rank: place", n.ID), inDoubt: inDoubt}
		return
	}
	rank := record.Field{Name: c.Rank.Text, Type: record.Type{Kind: record.KindInt}}
	n.out.schema = b.extend(n, in.schema, "rank", record.Schema{rank}, []config.Name{c.Rank})
	n.out.unique = uniqueKey{fields: append(slices.Clone(n.key), rank.Name), inDoubt: inDoubt}
	n.settings["rank"] = rank.Name
}

func (b *builder) deduplicate(n *node, in *stream, c *config.Deduplicate) {
	b.group(n, in, &c.Section, "by", c.By)
	spec := dedup.Spec{
		Grouping: keyed.Grouping{Input: in.schema, Key: positions(in.schema, n.key)},
		KeepLast: c.Keep == "last",
	}
	if in.updating() {
		b.refuse(c.Pos, "deduplicate", "takes only insert-only input, but %s; use top with limit: 1, or aggregate with first_value or last_value", in.updates)
	} else {
		spec.TTL = b.expire(n, in, &c.Section, c.TTL)
	}
	n.New = func(env operator.Env) (operator.Operator, error) { return dedup.New(spec, env), nil }
	n.inspect, n.caption = spec.Inspect, "keep: "+c.Keep
	n.out.schema, n.out.opaque, n.out.windowMarks = in.schema, in.opaque, in.windowMarks
	n.wholeRows, n.storesRows = true, spec.KeepLast
	n.settings["keep"] = c.Keep
	n.summary += ", keep: " + c.Keep
	n.state = "each key" + retention(c.TTL)
	if spec.KeepLast {
		n.out.updates = fmt.Sprintf("deduplicate %q has keep: last", n.ID)
		n.loseTime("keep: last in deduplicate")
		n.state = "the last row per key" + retention(c.TTL)
	}
}
