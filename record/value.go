package record

import (
	"cmp"
	"math"
	"strings"
	"unsafe"
)

// A Value is one field of a row. The zero Value is null.
//
// An accessor such as Int is meaningful only for a value of its kind; for null
// it returns the zero of its type.
type Value struct {
	text *byte // with lo as its length, which keeps a Value at four words
	lo   uint64
	hi   int64
	form
}

// A form is apart because the compiler keeps a struct in registers only if it
// has at most four fields. With more, each Value would be assembled in memory.
type form struct {
	_     [0]func() // == would compare the addresses of strings
	kind  Kind
	scale uint8 // of a decimal, or MaxFractionDigits for a timestamp with nanoseconds
}

// String returns a string value.
func String(s string) Value {
	return Value{form: form{kind: KindString}, text: unsafe.StringData(s), lo: uint64(len(s))}
}

// JSON returns a json value. The text must be one valid JSON value.
func JSON(text string) Value {
	return Value{form: form{kind: KindJSON}, text: unsafe.StringData(text), lo: uint64(len(text))}
}

// Int returns an int value.
func Int(n int64) Value { return Value{form: form{kind: KindInt}, lo: uint64(n)} }

// Double returns a double value. All NaNs become one, so that they group together.
func Double(f float64) Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return Value{form: form{kind: KindDouble}, lo: math.Float64bits(f)}
}

// Bool returns a bool value.
func Bool(b bool) Value {
	if b {
		return Value{form: form{kind: KindBool}, lo: 1}
	}
	return Value{form: form{kind: KindBool}}
}

// Bytes returns a bytes value, which shares b's memory.
func Bytes(b []byte) Value {
	return Value{form: form{kind: KindBytes}, text: unsafe.SliceData(b), lo: uint64(len(b))}
}

// Kind returns the value's kind, which is KindNull for null.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Text returns the text of a string or json value, or the content of a bytes value.
func (v Value) Text() string {
	if v.text == nil {
		return ""
	}
	return unsafe.String(v.text, int(v.lo))
}

// Bytes returns what Text does, without copying it. The caller must not change the bytes.
func (v Value) Bytes() []byte {
	if v.text == nil {
		return nil
	}
	return unsafe.Slice(v.text, int(v.lo))
}

// Int returns an int, a timestamp's milliseconds since the epoch, a date's days
// since the epoch, or a time's milliseconds since midnight.
func (v Value) Int() int64 { return int64(v.lo) }

// Bool returns a bool. Null is not true.
func (v Value) Bool() bool { return v.lo != 0 }

// Decimal returns a decimal, or an int as a decimal of scale 0.
func (v Value) Decimal() Decimal {
	if v.kind == KindInt {
		return NewDecimal(v.Int(), 0)
	}
	return Decimal{hi: v.hi, lo: v.lo, scale: v.scale}
}

// Double returns a double, or the double nearest to an int or a decimal.
func (v Value) Double() float64 {
	switch v.kind {
	case KindInt:
		return float64(v.Int())
	case KindDecimal:
		return v.Decimal().Float()
	default:
		return math.Float64frombits(v.lo)
	}
}

// Clone returns a value that shares no memory with v.
func (v Value) Clone() Value {
	if v.text != nil {
		v.text = unsafe.StringData(strings.Clone(v.Text()))
	}
	return v
}

// CloneInto is Clone with memory that the caller reuses. It overwrites buffer, and returns it, grown if need be.
func (v Value) CloneInto(buffer []byte) (Value, []byte) {
	if v.text != nil {
		buffer = append(buffer[:0], v.Text()...)
		v.text = unsafe.SliceData(buffer)
	}
	return v, buffer
}

// Size estimates the bytes of memory that the value takes.
func (v Value) Size() int { return int(unsafe.Sizeof(v)) + len(v.Text()) }

// Equal reports whether two values are identical. Null equals null.
func (v Value) Equal(w Value) bool {
	return v.kind == w.kind && v.lo == w.lo && v.hi == w.hi && v.scale == w.scale && v.Text() == w.Text()
}

// Compare orders two values of one type, as their encodings do: null first,
// strings by their bytes, NaN after all other doubles, and arrays, maps and rows
// element by element.
func (v Value) Compare(w Value) int {
	if v.kind != w.kind {
		return cmp.Compare(v.kind, w.kind)
	}
	switch v.kind {
	case KindString, KindJSON, KindBytes, KindArray, KindMap, KindRow:
		return strings.Compare(v.Text(), w.Text())
	case KindDouble:
		return cmp.Compare(orderedBits(v.lo), orderedBits(w.lo))
	case KindDecimal:
		return v.Decimal().Compare(w.Decimal())
	default:
		if v.lo == w.lo {
			return cmp.Compare(v.hi, w.hi) // a timestamp's nanoseconds
		}
		return cmp.Compare(v.Int(), w.Int())
	}
}
