package format

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/mullion/mullion/record"
)

// A logicalType says how Kafka Connect spelled a column.
type logicalType struct {
	form  logicalForm
	scale int
	unit  time.Duration
}

type logicalForm uint8

const (
	undescribed   logicalForm = iota
	plainText                 // a string that is what it says
	scaledBytes               // a decimal's unscaled integer in base64, big-endian two's complement
	scaleAndBytes             // the same as {"scale":2,"value":"BAg="}
	countOfUnits              // a time, since the epoch
	dateText                  // 2024-03-31Z
)

// fromConnect converts a raw value of a Debezium row or key.
func (d *Decoder) fromConnect(raw string, f *FieldSpec, logical logicalType) (record.Value, error) {
	kind := f.Type.Kind
	switch {
	case isNull(raw) || raw == `""` || kind == record.KindJSON:
	case raw[0] == '{' && (logical.form == scaleAndBytes || kind.Numeric()):
		return d.fromVariableScale(raw, f)
	case raw[0] == '"' && logical.form == scaledBytes:
		return d.fromBase64(d.scratch.text(raw), logical.scale, f, "the event's schema calls it a decimal")
	case raw[0] == '"' && logical.form == undescribed && kind == record.KindDecimal:
		return d.fromDecimalString(d.scratch.text(raw), f)
	case logical.form == countOfUnits && kind == record.KindTimestamp:
		counted := *f
		counted.Unit = logical.unit
		return d.scratch.fromJSON(raw, &counted)
	case raw[0] == '"' && logical.form == dateText && kind == record.KindTimestamp:
		date := strings.TrimSuffix(d.scratch.text(raw), "Z")
		return fromText(d.scratch.keep(append(append(d.scratch.buffer, date...), "T00:00:00Z"...)), f)
	}
	return d.scratch.fromJSON(raw, f)
}

// fromDecimalString reads a decimal that no schema describes. "1234" is valid
// in both forms, so guessing would now and then be wrong without a trace.
func (d *Decoder) fromDecimalString(text string, f *FieldSpec) (record.Value, error) {
	if !d.source.spec.DecimalText {
		return d.fromBase64(text, f.Type.Scale, f, "decimal_strings is base64; if the connector writes decimals as text, set decimal_strings: text")
	}
	if _, ok := splitNumber(text); !ok {
		return record.Value{}, badField(f, "%s is not a number, but decimal_strings is text; "+
			"if the connector writes decimals as bytes, set decimal_strings: base64", Quote(text))
	}
	return fromText(text, f)
}

func (d *Decoder) fromVariableScale(raw string, f *FieldSpec) (record.Value, error) {
	e := d.envelope
	if e.variable.parse(raw, MaxDepth) == nil && strings.HasPrefix(e.unscaled.raw, `"`) {
		if scale, ok := parseInt(e.scale.raw); ok && math.MinInt16 <= scale && scale <= math.MaxInt16 {
			return d.fromBase64(d.scratch.text(e.unscaled.raw), int(scale), f, "it is the value of a decimal of variable scale")
		}
	}
	return record.Value{}, misfit(raw, f)
}

// longestInteger, in bytes, is nearly 10,000 digits. Printing a longer number takes more than linear time.
const longestInteger = 4096

// fromBase64 converts an unscaled integer. The reason says why it should be base64.
func (d *Decoder) fromBase64(text string, scale int, f *FieldSpec, reason string) (record.Value, error) {
	grown, err := base64.StdEncoding.AppendDecode(d.scratch.buffer, asBytes(text))
	integer := asBytes(d.scratch.keep(grown))
	switch {
	case err != nil || len(integer) == 0:
		return record.Value{}, badField(f, "%s is not base64, but %s", Quote(text), reason)
	case len(integer) > longestInteger:
		return record.Value{}, misfit(text, f)
	}
	number := d.scratch.keep(appendScaled(d.scratch.buffer, integer, scale))
	v, err := fromText(number, f)
	if err != nil {
		return v, badField(f, "%s is %s, which does not fit %s; it was read as base64 because %s", Quote(text), Quote(number), f.Type, reason)
	}
	return v, nil
}

// appendScaled appends a two's complement integer, divided by ten to the scale.
func appendScaled(dst, integer []byte, scale int) []byte {
	const wordBytes = 16
	if len(integer) <= wordBytes && 0 <= scale && scale <= record.MaxPrecision {
		hi := int64(int8(integer[0]) >> 7)
		lo := uint64(hi)
		for _, b := range integer {
			hi, lo = hi<<8|int64(lo>>56), lo<<8|uint64(b)
		}
		if decimal := record.DecimalFromWords(hi, lo, scale); decimal.Fits(record.MaxPrecision) {
			return decimal.Value().AppendText(dst)
		}
	}
	n := new(big.Int).SetBytes(integer)
	if int8(integer[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(integer))))
	}
	return fmt.Appendf(dst, "%de%d", n, -scale)
}
