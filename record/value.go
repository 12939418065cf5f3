package record

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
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
	scale uint8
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

// Timestamp returns a timestamp value, from milliseconds since the epoch.
func Timestamp(millis int64) Value { return Value{form: form{kind: KindTimestamp}, lo: uint64(millis)} }

// Kind returns the value's kind, which is KindNull for null.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Text returns the text of a string or json value.
func (v Value) Text() string {
	if v.text == nil {
		return ""
	}
	return unsafe.String(v.text, int(v.lo))
}

// Int returns an int, or a timestamp's milliseconds since the epoch.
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

// Size estimates the bytes of memory that the value takes.
func (v Value) Size() int { return int(unsafe.Sizeof(v)) + len(v.Text()) }

// Equal reports whether two values are identical. Null equals null.
func (v Value) Equal(w Value) bool {
	return v.kind == w.kind && v.lo == w.lo && v.hi == w.hi && v.scale == w.scale && v.Text() == w.Text()
}

// Compare orders two values of one type, as their encodings do: null first,
// strings by their bytes, and NaN after all other doubles.
func (v Value) Compare(w Value) int {
	if v.kind != w.kind {
		return cmp.Compare(v.kind, w.kind)
	}
	switch v.kind {
	case KindString, KindJSON:
		return strings.Compare(v.Text(), w.Text())
	case KindDouble:
		return cmp.Compare(orderedBits(v.lo), orderedBits(w.lo))
	case KindDecimal:
		return v.Decimal().Compare(w.Decimal())
	default:
		return cmp.Compare(v.Int(), w.Int())
	}
}

// String returns the value as AppendText writes it.
func (v Value) String() string { return string(v.AppendText(nil)) }

// AppendText appends the value as a sink's JSON shows it, but without quotes or escapes.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case KindString, KindJSON:
		return append(dst, v.Text()...)
	case KindInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case KindDouble:
		return appendDouble(dst, v.Double())
	case KindDecimal:
		return v.Decimal().appendText(dst)
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindTimestamp:
		return appendTimestamp(dst, v.Int())
	default:
		return append(dst, "null"...)
	}
}

func appendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		// The point keeps readers that infer types from taking it for an int.
		return append(strconv.AppendFloat(dst, f, 'f', -1, 64), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

func appendTimestamp(dst []byte, millis int64) []byte {
	// RFC3339 has a fast path in package time; a layout with a fraction has not.
	dst = time.UnixMilli(millis).UTC().AppendFormat(dst, time.RFC3339)
	fraction := (millis%1000 + 1000) % 1000
	return append(dst[:len(dst)-1], '.', byte('0'+fraction/100), byte('0'+fraction/10%10), byte('0'+fraction%10), 'Z')
}
