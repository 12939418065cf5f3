package expr

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mullion/mullion/record"
)

// restorer returns the reverse of wrapAs: what turns json that was written from
// a value of type t into that value again. This is how an array that is stored
// as json text gives typed elements. The decimal 1.50 and the double 1.5 differ
// only by their type, and so do the timestamp and the string "2024-01-01T00:00:00.000Z".
func restorer(t record.Type) unaryOperation {
	switch t.Kind {
	case record.KindJSON:
		return unchanged
	case record.KindArray:
		return arrayRestorer(t)
	case record.KindMap:
		return mapRestorer(t)
	case record.KindRow:
		return rowRestorer(t)
	default:
		return func(v record.Value) (record.Value, error) {
			text := v.Text()
			if strings.HasPrefix(text, `"`) {
				text = unwrap(v).Text()
			}
			restored, ok := parseScalar(t, text)
			if !ok {
				return null, notA(t.String(), v)
			}
			return restored, nil
		}
	}
}

// parseScalar is the reverse of Type.AppendText.
func parseScalar(t record.Type, text string) (record.Value, bool) {
	switch t.Kind {
	case record.KindString:
		return record.String(text), true
	case record.KindInt:
		n, err := strconv.ParseInt(text, 10, t.Bits())
		return record.Int(n), err == nil
	case record.KindDouble:
		f, err := strconv.ParseFloat(text, t.Bits())
		return record.Double(f), err == nil || math.IsInf(f, 0)
	case record.KindDecimal:
		d, err := record.ParseDecimal(text, t.Precision, t.Scale)
		return d.Value(), err == nil
	case record.KindBool:
		return record.Bool(text == "true"), text == "true" || text == "false"
	case record.KindBytes:
		b, err := base64.StdEncoding.DecodeString(text)
		return record.Bytes(b), err == nil
	case record.KindTimestamp:
		at, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(text, "Z"))
		return t.Timestamp(at.UnixMilli(), at.Nanosecond()%int(time.Millisecond)), err == nil
	case record.KindDate:
		day, err := time.Parse(time.DateOnly, text)
		return record.Date(day.UnixMilli() / record.MillisPerDay), err == nil
	case record.KindTime:
		at, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return t.Time(at.UnixMilli()), err == nil
	default:
		return null, false
	}
}

func arrayRestorer(t record.Type) unaryOperation {
	read := arrayReader(JSONArray(t.Elem()))
	return func(v record.Value) (record.Value, error) {
		elements, err := read(v)
		return orNull(record.Array(elements...), err)
	}
}

func mapRestorer(t record.Type) unaryOperation {
	restore := restorer(t.Elem())
	return func(v record.Value) (record.Value, error) {
		var o object
		if err := o.setAll(v); err != nil {
			return null, err
		}
		values, err := convertEach(mapped(o.members, valueOfMember), restore)
		if err != nil {
			return null, err
		}
		entries := make([]record.Entry, len(values))
		for i, m := range o.members {
			key, ok := parseScalar(t.Key(), m.key)
			if !ok {
				return null, notA(t.String(), v)
			}
			entries[i] = record.Entry{Key: key, Value: values[i]}
		}
		return record.Map(entries...), nil
	}
}

func rowRestorer(t record.Type) unaryOperation {
	fields := t.Fields()
	restorers := make([]unaryOperation, len(fields))
	for i, f := range fields {
		restorers[i] = restorer(f.Type)
	}
	return func(v record.Value) (record.Value, error) {
		var o object
		if err := o.setAll(v); err != nil {
			return null, err
		}
		values := make([]record.Value, len(fields))
		for i, f := range fields {
			member := o.get(f.Name)
			if member.IsNull() {
				continue
			}
			var err error
			if values[i], err = restorers[i](member); err != nil {
				return null, err
			}
		}
		return record.NestedRow(values...), nil
	}
}
