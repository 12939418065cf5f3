package format

import (
	"fmt"
	"math"
	"strings"

	"github.com/mullion/mullion/internal/format/debezium"
	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/record"
)

// fromConnect converts a datum of a Debezium row or key, as Kafka Connect spells its type.
func (c *converter) fromConnect(d document.Datum, t *target, connect *debezium.Type) (record.Value, error) {
	switch kind := d.Kind(); {
	case kind <= document.Null || t.Kind == record.KindJSON:
	case kind == document.Object && (connect.Form == debezium.VariableScale || t.Kind.Numeric()):
		return c.fromVariableScale(d, t)
	case kind >= document.Array && t.Kind.Nested():
		return c.fromContainer(d, t, connect)
	case kind >= document.Array:
	case connect.Form == debezium.Count && kind == document.Literal:
		return c.fromCount(d, t, connect)
	case kind == document.String && (t.Kind != record.KindString || connect.Form == debezium.ScaledBytes):
		return c.fromConnectString(d, t, connect)
	}
	return c.convert(d, t)
}

// fromCount converts a time that is a number of the schema's units, whatever unit was declared.
func (c *converter) fromCount(d document.Datum, t *target, connect *debezium.Type) (record.Value, error) {
	if t.Kind != record.KindDate {
		return c.convert(d, &target{t.Type, connect.Unit})
	}
	days, ok := parseDate(c.text(d), connect.Unit)
	if !ok {
		return record.Value{}, fmt.Errorf("%s %s since the epoch is not a date; declare it as timestamp",
			Quote(c.text(d)), unitNames[connect.Unit])
	}
	return record.Date(days), nil
}

func (c *converter) fromConnectString(d document.Datum, t *target, connect *debezium.Type) (record.Value, error) {
	switch {
	case d.Decoded() && d.Value().Kind() == t.Kind, c.text(d) == "":
	case connect.Form == debezium.ScaledBytes:
		return c.fromUnscaled(c.text(d), connect.Scale, t, "the event's schema calls it a decimal")
	case connect.Form == debezium.Unknown && t.Kind == record.KindDecimal:
		return c.fromDecimalString(c.text(d), t)
	case connect.Form == debezium.DateText && t.Kind == record.KindTimestamp:
		date := strings.TrimSuffix(c.text(d), "Z")
		return c.fromText(c.keep(append(append(c.buffer, date...), "T00:00:00Z"...)), t)
	case t.Kind.Nested():
		// The connectors send json, jsonb and hstore as a string that holds JSON.
		if inner, err := c.parse(c.text(d)); err == nil {
			return c.convert(inner, t)
		}
	}
	return c.convert(d, t)
}

// fromDecimalString reads a decimal that no schema describes. "1234" is valid
// in both forms, so guessing would now and then be wrong without a trace.
func (c *converter) fromDecimalString(text string, t *target) (record.Value, error) {
	if !c.decimalText {
		return c.fromUnscaled(text, t.Scale, t,
			"decimal_strings is base64; if the connector writes decimals as text, set decimal_strings: text")
	}
	if _, ok := splitNumber(text); !ok {
		return record.Value{}, fmt.Errorf("%s is not a number, but decimal_strings is text; "+
			"if the connector writes decimals as bytes, set decimal_strings: base64", Quote(text))
	}
	return c.fromText(text, t)
}

func (c *converter) fromVariableScale(d document.Datum, t *target) (record.Value, error) {
	var scale, unscaled document.Datum
	c.each(d, &c.temporary, func(key string) bool {
		switch key {
		case "scale":
			scale = c.temporary.Datum
		case "value":
			unscaled = c.temporary.Datum
		}
		return true
	})
	if scale.Kind() == document.Literal && unscaled.Kind() == document.String {
		if n, ok := parseInt(c.text(scale)); ok && math.MinInt16 <= n && n <= math.MaxInt16 {
			return c.fromUnscaled(c.text(unscaled), int(n), t, "it is the value of a decimal of variable scale")
		}
	}
	return record.Value{}, mismatch(c.json(d), t)
}

// fromUnscaled converts a decimal's unscaled integer. The reason says why it should be base64.
func (c *converter) fromUnscaled(text string, scale int, t *target, reason string) (record.Value, error) {
	integer, ok := c.fromBase64(text)
	switch {
	case !ok || len(integer) == 0:
		return record.Value{}, fmt.Errorf("%s is not base64, but %s", Quote(text), reason)
	case len(integer) > document.MaxIntegerBytes:
		return record.Value{}, mismatch(text, t)
	}
	scaled := document.Scaled(integer, scale)
	if t.Admits(scaled) {
		return scaled, nil
	}
	number := c.keep(scaled.AppendText(c.buffer))
	v, err := c.fromText(number, t)
	if err != nil {
		return v, fmt.Errorf("%s is %s, which does not fit %s; it was read as base64 because %s",
			Quote(text), Quote(number), t.String(), reason)
	}
	return v, nil
}

// isPlaceholder reports whether a column's datum says that its value is unavailable.
func (c *converter) isPlaceholder(d document.Datum) bool {
	const shortest, longest = len(debezium.Placeholder), 1024 // with room for indentation
	if !d.Decoded() && (len(d.Raw) < shortest || len(d.Raw) > longest) {
		return false
	}
	switch kind := d.Kind(); {
	case kind == document.String && d.Decoded():
		return debezium.IsPlaceholderText(d.Value().Text()) // of a string or of bytes
	case kind == document.String:
		return debezium.IsPlaceholderText(c.text(d))
	case kind < document.Array, d.Decoded() && d.Descendants() > shortest:
		return false
	default:
		return debezium.IsPlaceholderJSON(c.compactJSON(d))
	}
}
