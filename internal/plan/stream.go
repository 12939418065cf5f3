package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/mullion/mullion/record"
)

// A stream is what is known about the rows between two steps. Fields are held
// by name, since a name that is untouched means the same from step to step.
// The slices are shared between streams, and never modified.
type stream struct {
	schema record.Schema
	// opaque is set if an error left the fields unknown.
	opaque bool

	// updates says what makes the rows update. It is empty if they are insert-only.
	updates string
	// timeless names the step since which rows have had no fixed event time, if any.
	timeless string
	// lateness is how long after its event time a row may still be emitted or changed.
	lateness time.Duration
	// windowMarks are the bounds, of an event-time window, that each tell a row's window end.
	windowMarks []string

	unique uniqueKey
	// groupKey is the default key of an append or retract sink.
	groupKey []string
	// partitionings are sets of fields whose equal values are in one task. An
	// empty set means that there is only one task.
	partitionings [][]string
}

// A uniqueKey lists fields that no two live rows share.
type uniqueKey struct {
	fields []string
	// spare is one of the fields that the others imply, if any.
	spare string
	// missing says why there is no such key, and what to do. It is empty if there is one.
	missing string
	// inDoubt is set if an error left the key unknown.
	inDoubt bool
}

func (k uniqueKey) required() []string { return without(k.fields, k.spare) }

// unknownStream follows a step that could not be made out.
func unknownStream() *stream { return &stream{opaque: true, unique: uniqueKey{inDoubt: true}} }

func (s *stream) updating() bool { return s.updates != "" }

// holdsGroups reports whether the rows of each group are already in one task.
func (s *stream) holdsGroups(key []string) bool {
	return slices.ContainsFunc(s.partitionings, func(fields []string) bool { return subset(fields, key) })
}

// forget drops what was known through a field, which a step has replaced or removed.
func (s *stream) forget(field, how string) {
	s.windowMarks = without(s.windowMarks, field)
	s.partitionings = slices.DeleteFunc(slices.Clone(s.partitionings), func(fields []string) bool {
		return slices.Contains(fields, field)
	})
	if field == s.unique.spare {
		s.unique.fields, s.unique.spare = s.unique.required(), ""
	} else if slices.Contains(s.unique.fields, field) {
		s.unique = uniqueKey{missing: fmt.Sprintf("%s %q, which is part of the unique key %s; leave that field as it is",
			how, field, list(s.unique.fields))}
	}
}

// positions returns where the named fields are, passing over those that are not there.
func positions(schema record.Schema, names []string) []int {
	var found []int
	for _, name := range names {
		if i := schema.Index(name); i >= 0 {
			found = append(found, i)
		}
	}
	return found
}

func fieldsAt(schema record.Schema, indexes []int) record.Schema {
	fields := make(record.Schema, len(indexes))
	for i, index := range indexes {
		fields[i] = schema[index]
	}
	return fields
}

func namesAt(schema record.Schema, indexes []int) []string { return fieldsAt(schema, indexes).Names() }

func subset(names, of []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(of, name) })
}

func without(names []string, unwanted string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == unwanted })
}
