package record

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"
)

// String returns the value as AppendText writes it.
func (v Value) String() string { return string(v.AppendText(nil)) }

// AppendText appends the value as a sink's JSON shows it, but without quotes or
// escapes around it. Type.AppendText knows more; see Value.AppendJSON.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case KindString, KindJSON:
		return append(dst, v.Text()...)
	case KindInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case KindDouble:
		return appendFloat(dst, v.Double(), 64)
	case KindDecimal:
		return v.Decimal().appendText(dst)
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindTimestamp:
		if v.scale != 0 {
			return append(appendDateTime(dst, v, MaxFractionDigits), 'Z')
		}
		return appendTimestamp(dst, v.Int())
	case KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case KindDate:
		return time.UnixMilli(v.Int()*MillisPerDay).UTC().AppendFormat(dst, time.DateOnly)
	case KindTime:
		return time.UnixMilli(v.Int()).UTC().AppendFormat(dst, "15:04:05.000")
	case KindArray, KindMap, KindRow:
		return Type{}.AppendNested(dst, v, Type.AppendJSON)
	default:
		return append(dst, "null"...)
	}
}

// AppendText appends v, a value of this type, as AppendJSON does, but without
// quotes or escapes around it.
func (t Type) AppendText(dst []byte, v Value) []byte {
	if t.detail == (detail{}) {
		return v.AppendText(dst)
	}
	switch v.kind {
	case KindDouble:
		return appendFloat(dst, v.Double(), t.Bits())
	case KindTimestamp:
		dst = appendDateTime(dst, v, t.FractionDigits())
		if t.ntz {
			return dst
		}
		return append(dst, 'Z')
	case KindArray, KindMap, KindRow:
		return t.AppendNested(dst, v, Type.AppendJSON)
	default:
		return v.AppendText(dst)
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f):
		// The point keeps readers that infer types from taking it for an int.
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

func appendTimestamp(dst []byte, millis int64) []byte {
	// RFC3339 has a fast path in package time; a layout with a fraction has not.
	dst = time.UnixMilli(millis).UTC().AppendFormat(dst, time.RFC3339)
	fraction := (millis%1000 + 1000) % 1000
	return append(dst[:len(dst)-1], '.', byte('0'+fraction/100), byte('0'+fraction/10%10), byte('0'+fraction%10), 'Z')
}

func appendDateTime(dst []byte, v Value, digits int) []byte {
	const seconds, fraction = "2006-01-02T15:04:05", ".000000000"
	if digits == 0 {
		return v.Time().AppendFormat(dst, seconds)
	}
	return v.Time().AppendFormat(dst, (seconds + fraction)[:len(seconds)+1+digits])
}
