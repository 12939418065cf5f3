package record

import "time"

// MillisPerDay is the length of a day, which has no leap seconds.
const MillisPerDay = 24 * 60 * 60 * 1000

// MaxFractionDigits is the greatest precision of a timestamp: nanoseconds.
const MaxFractionDigits = 9

const milliDigits = 3

// TimestampLTZ returns the type of an instant with 0 to 9 digits after the
// second: Flink's TIMESTAMP_LTZ(p). TimestampLTZ(3) is Type{Kind: KindTimestamp}.
func TimestampLTZ(digits int) Type {
	return Type{Kind: KindTimestamp, detail: detail{extraDigits: int8(digits - milliDigits)}}
}

// TimestampNTZ returns the type of a date and time with no time zone: Flink's
// TIMESTAMP(p). Its values count from 1970-01-01 00:00:00 as if they were in UTC.
func TimestampNTZ(digits int) Type {
	t := TimestampLTZ(digits)
	t.ntz = true
	return t
}

// TimeType returns the type of a time of day with 0 to 3 digits after the
// second: Flink's TIME(p). TimeType(3) is Type{Kind: KindTime}.
func TimeType(digits int) Type {
	return Type{Kind: KindTime, detail: detail{extraDigits: int8(min(digits, milliDigits) - milliDigits)}}
}

// NTZ reports whether the type is a timestamp with no time zone.
func (t Type) NTZ() bool { return t.ntz }

// FractionDigits returns how many digits follow the second in a timestamp or a time.
func (t Type) FractionDigits() int { return int(t.extraDigits) + milliDigits }

// Timestamp returns a value of this timestamp type, from milliseconds since the
// epoch and the nanoseconds within that millisecond. Digits beyond the type's
// precision are dropped.
//
// Every value of a type with more than three digits must be built here, even one
// with no nanoseconds. Such values have a stored form of their own, because
// nothing sorts between the stored forms of two adjacent milliseconds. As with
// decimals of two scales, values of the two forms Compare rightly but are never Equal.
func (t Type) Timestamp(millis int64, nanos int) Value {
	if t.extraDigits <= 0 {
		return Timestamp(truncate(millis, int(-t.extraDigits)))
	}
	return nanoTimestamp(millis, truncate(int64(nanos), MaxFractionDigits-t.FractionDigits()))
}

// Time returns a value of this time type, without the digits beyond its precision.
func (t Type) Time(millisOfDay int64) Value { return Time(truncate(millisOfDay, int(-t.extraDigits))) }

// truncate rounds n down to a multiple of 10^digits.
func truncate(n int64, digits int) int64 {
	if digits == 0 {
		return n
	}
	unit := int64(powersOfTen[digits].lo)
	return n - (n%unit+unit)%unit
}

// Timestamp returns a timestamp value, from milliseconds since the epoch. For a
// type of another precision, see Type.Timestamp.
func Timestamp(millis int64) Value { return Value{form: form{kind: KindTimestamp}, lo: uint64(millis)} }

func nanoTimestamp(millis, nanos int64) Value {
	return Value{form: form{kind: KindTimestamp, scale: MaxFractionDigits}, lo: uint64(millis), hi: nanos}
}

// Date returns a date value, from days since 1970-01-01.
func Date(days int64) Value { return Value{form: form{kind: KindDate}, lo: uint64(days)} }

// Time returns a time value, from milliseconds since midnight.
func Time(millisOfDay int64) Value { return Value{form: form{kind: KindTime}, lo: uint64(millisOfDay)} }

// Nanos returns the nanoseconds within a timestamp's millisecond, from 0 to 999,999.
func (v Value) Nanos() int { return int(v.hi) }

// Time returns a timestamp as a time in UTC.
func (v Value) Time() time.Time { return time.UnixMilli(v.Int()).Add(time.Duration(v.hi)).UTC() }
