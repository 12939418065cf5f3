// Package record defines the data that flows through a pipeline: typed values,
// rows, their schemas, and the changes that insert, update or delete them.
//
// A row that is passed to a function is lent for the call. Its slice may be
// reused afterwards and its strings may point into a network buffer, so
// whoever keeps a row or a value must Clone it.
package record

import (
	"math"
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
	KindBytes
	KindDate
	KindTime
	KindArray
	KindMap
	KindRow
)

var kindNames = [...]string{
	"nil", "string", "int", "double", "decimal", "bool", "timestamp", "json",
	"bytes", "date", "time", "array", "map", "row",
}

// String returns the kind's name in a pipeline file.
func (k Kind) String() string { return kindNames[k] }

// Numeric reports whether the kind is int, double or decimal.
func (k Kind) Numeric() bool { return k == KindInt || k == KindDouble || k == KindDecimal }

// Nested reports whether the kind is array, map or row.
func (k Kind) Nested() bool { return k >= KindArray }

// VariableSize reports whether values of the kind point to memory, of any length.
func (k Kind) VariableSize() bool {
	return k == KindString || k == KindJSON || k == KindBytes || k.Nested()
}

// A Type describes the values of a field. Every type admits null. Types are
// compared with ==.
//
// A Type with only its Kind set is the usual one of that kind: an int or a double
// of 64 bits, or an instant in milliseconds. Functions such as IntType,
// TimestampNTZ and ArrayOf return the others.
type Type struct {
	Kind Kind
	// Precision and Scale are a decimal's digits in all and after the point.
	Precision, Scale int
	detail
}

// detail is zero for the usual type of each kind.
type detail struct {
	bits        uint8 // of a number narrower than 64 bits
	extraDigits int8  // of a timestamp or a time: the digits after the second, less three
	ntz         bool
	children    *children
}

// DecimalType returns decimal(precision, scale).
func DecimalType(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// IntType returns the integer type of 8, 16, 32 or 64 bits.
func IntType(bits int) Type { return Type{Kind: KindInt, detail: detail{bits: uint8(bits % 64)}} }

// FloatType returns the floating-point type of 32 or 64 bits. The values of the
// former are the doubles that a float32 holds exactly.
func FloatType(bits int) Type { return Type{Kind: KindDouble, detail: detail{bits: uint8(bits % 64)}} }

// Bits returns the width of an integer or floating-point type.
func (t Type) Bits() int {
	if t.bits == 0 {
		return 64
	}
	return int(t.bits)
}

// Admits reports whether v is a value of this type.
func (t Type) Admits(v Value) bool {
	if v.kind != t.Kind {
		return v.IsNull()
	}
	switch t.Kind {
	case KindDecimal:
		return v.Decimal().Scale() == t.Scale && v.Decimal().Fits(t.Precision)
	case KindInt:
		unused := 64 - t.Bits()
		return v.Int()<<unused>>unused == v.Int()
	case KindDouble:
		return t.bits == 0 || float64(float32(v.Double())) == v.Double() || math.IsNaN(v.Double())
	case KindTimestamp:
		return t.Timestamp(v.Int(), v.Nanos()).Equal(v)
	case KindTime:
		return 0 <= v.Int() && v.Int() < MillisPerDay && t.Time(v.Int()).Equal(v)
	case KindArray, KindMap, KindRow:
		return t.admitsElements(v)
	default:
		return true
	}
}

func (t Type) admitsElements(v Value) bool {
	if t.Kind == KindMap {
		for key, value := range v.Entries() {
			if !t.Key().Admits(key) || !t.Elem().Admits(value) {
				return false
			}
		}
		return true
	}
	for i, elem := range v.Elements() {
		if !t.child(i).Admits(elem) {
			return false
		}
	}
	return t.Kind == KindArray || v.Len() == len(t.Fields())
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
