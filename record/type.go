// Package record defines the data that flows through a pipeline: typed values,
// rows, their schemas, and the changes that insert, update or delete them.
//
// A row that is passed to a function is lent for the call. Its slice may be
// reused afterwards and its strings may point into a network buffer, so
// whoever keeps a row or a value must Clone it.
package record

import (
	"fmt"
	"slices"
)

// A Kind is the family of a type.
type Kind uint8

// The kinds. KindNull is the kind of a null value, and the type of a bare nil.
const (
	KindNull Kind = iota
	KindString
	KindInt
	KindDouble
	KindDecimal
	KindBool
	KindTimestamp
	KindJSON
)

// String returns the kind's name in a pipeline file.
func (k Kind) String() string {
	return [...]string{"nil", "string", "int", "double", "decimal", "bool", "timestamp", "json"}[k]
}

// Numeric reports whether the kind is int, double or decimal.
func (k Kind) Numeric() bool { return k == KindInt || k == KindDouble || k == KindDecimal }

// A Type describes the values of a field. Every type admits null.
type Type struct {
	Kind Kind
	// Precision and Scale are a decimal's digits in all and after the point.
	Precision, Scale int
}

// DecimalType returns decimal(precision, scale).
func DecimalType(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// String returns the type as a pipeline file spells it.
func (t Type) String() string {
	if t.Kind == KindDecimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return t.Kind.String()
}

// Admits reports whether v is a value of this type.
func (t Type) Admits(v Value) bool {
	if v.kind == KindDecimal && t.Kind == KindDecimal {
		return v.Decimal().Scale() == t.Scale && v.Decimal().Fits(t.Precision)
	}
	return v.IsNull() || v.kind == t.Kind
}

// A Field is a named, typed position in a row.
type Field struct {
	Name string
	Type Type
}

// A Schema lists the fields of a row, in order.
type Schema []Field

// Index returns the position of the named field, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// Names returns the names of the fields, in order.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}
