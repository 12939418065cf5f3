package windowing

import (
	"slices"

	"github.com/mullion/mullion/record"
)

// The names of a window's bounds in its results.
const (
	StartField = "window_start"
	EndField   = "window_end"
)

// A layout places the key, the bounds and a function's own values in a result.
type layout struct {
	schema record.Schema
	// own are the fields that the function emits, and places their positions in schema, or -1.
	own    record.Schema
	places []int
	// keyed is set if the key comes first.
	keyed bool
	// start and end are the positions of the bounds, or -1.
	start, end int
}

func (s *Spec) layout(apply *Apply) layout {
	l := layout{keyed: true, start: -1, end: -1}
	switch {
	case apply != nil:
		l.own = apply.Fields
	case s.Select != nil:
		l.own = s.Select.Fields
	case s.Fold != nil:
		l.own = s.Fold.Fields
	default:
		l.own, l.keyed = s.Input, false
	}
	if l.keyed {
		for _, i := range s.GroupBy {
			l.schema = append(l.schema, s.Input[i])
		}
	} else {
		l.placeOwn()
	}
	if s.Bounded() {
		l.start, l.end = l.placeBound(StartField), l.placeBound(EndField)
	}
	if l.keyed {
		l.placeOwn()
	}
	return l
}

func (l *layout) placeOwn() {
	for _, field := range l.own {
		place := -1
		if l.schema.Index(field.Name) < 0 {
			place, l.schema = len(l.schema), append(l.schema, field)
		}
		l.places = append(l.places, place)
	}
}

// placeBound replaces the bound of an earlier window, if the rows have one.
func (l *layout) placeBound(name string) int {
	place := l.schema.Index(name)
	if place < 0 {
		place, l.schema = len(l.schema), append(l.schema, record.Field{Name: name})
	}
	l.schema[place].Type = record.Type{Kind: record.KindTimestamp}
	return place
}

// fill overwrites dst with a result.
func (l *layout) fill(dst, key record.Row, w Window, own record.Row) record.Row {
	dst = slices.Grow(dst[:0], len(l.schema)+1)[:len(l.schema)]
	if l.keyed {
		copy(dst, key)
	}
	for i, place := range l.places {
		if place >= 0 {
			dst[place] = own[i]
		}
	}
	if l.start >= 0 {
		dst[l.start], dst[l.end] = record.Timestamp(w.Start), record.Timestamp(w.End)
	}
	return dst
}
