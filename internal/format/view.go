package format

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/mullion/mullion/record"
)

// MaxViewBytes limits the JSON that a binary key and value stand for. A few
// bytes of Avro can mean any number of nulls.
const MaxViewBytes = MaxRecordBytes

// A View builds the JSON that a binary key or value stands for. Its errors read on from "the value".
type View struct {
	JSON []byte
}

var (
	errViewTooLarge = fmt.Errorf("has more than %d MiB as JSON", MaxViewBytes>>20)
	errNotUTF8      = errors.New("holds a string that is not UTF-8")
)

// Check says whether another value may follow, inside so many objects and arrays.
func (v *View) Check(depth int) error {
	switch {
	case depth > MaxDepth:
		return errTooDeep
	case len(v.JSON) > MaxViewBytes:
		return errViewTooLarge
	}
	return nil
}

// Raw appends text as it is.
func (v *View) Raw(text string) { v.JSON = append(v.JSON, text...) }

// Close ends an object or array, each of whose members was followed by a comma.
func (v *View) Close(bracket byte) {
	if last := len(v.JSON) - 1; v.JSON[last] == ',' {
		v.JSON = v.JSON[:last]
	}
	v.JSON = append(v.JSON, bracket)
}

// Value appends a value as a sink would write it.
func (v *View) Value(value record.Value) { v.JSON = value.AppendJSON(v.JSON) }

// Text appends a string.
func (v *View) Text(text []byte) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	v.JSON = appendString(v.JSON, asString(text))
	return nil
}

// Bytes appends a string of base64.
func (v *View) Bytes(b []byte) {
	v.JSON = append(base64.StdEncoding.AppendEncode(append(v.JSON, '"'), b), '"')
}

// Float appends the shortest number that names f, so that 0.1 does not become 0.10000000149.
func (v *View) Float(f float32) {
	if wide := float64(f); math.IsNaN(wide) || math.IsInf(wide, 0) {
		v.Value(record.Double(wide))
	} else {
		v.JSON = strconv.AppendFloat(v.JSON, wide, 'g', -1, 32)
	}
}

// Decimal appends a big-endian two's complement integer, divided by ten to the scale.
func (v *View) Decimal(integer []byte, scale int64) error {
	integer = TrimSign(integer) // a fixed is padded
	switch {
	case len(integer) > longestInteger || scale < math.MinInt16 || scale > math.MaxInt16:
		return fmt.Errorf("holds a decimal of %d bytes with the scale %d, which is out of range", len(integer), scale)
	case len(integer) == 0:
		v.Raw("0")
	default:
		v.JSON = appendScaled(v.JSON, integer, int(scale))
	}
	return nil
}

// Time appends RFC 3339. A time outside its years becomes a string that no
// timestamp field takes, so the record is bad only if that time is read.
func (v *View) Time(seconds, nanos int64) {
	if seconds < record.MinTimestamp/1000 || seconds > record.MaxTimestamp/1000 {
		v.JSON = fmt.Appendf(v.JSON, `"%d seconds since the epoch"`, seconds)
		return
	}
	v.JSON = append(time.Unix(seconds, nanos).UTC().AppendFormat(append(v.JSON, '"'), time.RFC3339Nano), '"')
}

// TrimSign drops the leading bytes of a two's complement integer that only repeat its sign.
func TrimSign(integer []byte) []byte {
	for len(integer) > 1 && int8(integer[0]) == int8(integer[1])>>7 {
		integer = integer[1:]
	}
	return integer
}
