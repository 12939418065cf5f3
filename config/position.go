package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Position is a place in a pipeline file. Lines and columns count from 1.
type Position struct{ Line, Column int }

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// An Error is one mistake in a pipeline file.
type Error struct {
	File string
	Position
	// Message gives the key, the cause and the fix.
	Message string
}

func (e Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors are all the mistakes in a pipeline file.
type Errors []Error

// Error returns one line for each mistake.
func (list Errors) Error() string {
	lines := make([]string, len(list))
	for i, e := range list {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the errors in the order of the file. A mistake under an
// anchor is found once for each alias, and listed once.
func (list Errors) Sorted() Errors {
	return slices.Compact(slices.SortedFunc(slices.Values(list), func(a, b Error) int {
		return cmp.Or(a.compare(b.Position), cmp.Compare(a.Message, b.Message))
	}))
}

// A Section remembers how a mapping was written: which keys it had, where they
// were, and which of them Parse has refused. It lets later checks point at a
// value, and keep quiet about one whose error is already known.
type Section struct {
	// Pos is the key that the mapping stands under or, failing that, its start.
	Pos Position

	keys   map[string]writtenKey
	choice string
	// garbled is set if the mapping had a key that could not be placed, or was
	// no mapping, so that any key which seems absent may have been meant.
	garbled bool
}

type writtenKey struct {
	key, value Position
	refused    bool
}

// Has reports whether the file gave the key.
func (s *Section) Has(key string) bool {
	_, found := s.keys[key]
	return found
}

// Refused reports whether the key's value cannot be relied on, for a cause that Parse has reported.
func (s *Section) Refused(key string) bool {
	if written, found := s.keys[key]; found {
		return written.refused
	}
	return s.garbled
}

// Choice returns which of its alternatives the section holds: the kind of a
// step, a window's assigner, or an evictor. It is empty if it holds none, or several.
func (s *Section) Choice() string { return s.choice }

// At returns the position of the key's value, or of the section if the key is absent.
func (s *Section) At(key string) Position {
	if written, found := s.keys[key]; found {
		return written.value
	}
	return s.Pos
}

// KeyAt returns the position of the key itself, or of the section if it is absent.
func (s *Section) KeyAt(key string) Position {
	if written, found := s.keys[key]; found {
		return written.key
	}
	return s.Pos
}

func (s *Section) section() *Section { return s }
