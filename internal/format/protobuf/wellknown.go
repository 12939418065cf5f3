package protobuf

import (
	"fmt"
	"math/big"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// wellKnown adds a message that stands for a simpler value, and reports
// whether it was one. A schema may define anything under such a name, so the
// fields are checked too.
func (r *reader) wellKnown(m protoreflect.Message, depth int) bool {
	const int32s, int64s = protoreflect.Int32Kind, protoreflect.Int64Kind
	fields := m.Descriptor().Fields()
	get := func(i int) protoreflect.Value { return m.Get(fields.Get(i)) }
	switch name := m.Descriptor().FullName(); {
	case name == "google.protobuf.Timestamp" && hasKinds(fields, int64s, int32s):
		r.out.Time(get(0).Int(), get(1).Int())
	case name == "google.protobuf.Duration" && hasKinds(fields, int64s, int32s):
		seconds := big.NewRat(get(1).Int(), 1e9)
		digits, _ := seconds.FloatPrec()
		r.out.Number(seconds.Add(seconds, big.NewRat(get(0).Int(), 1)).FloatString(digits))
	case name == "google.type.Date" && hasKinds(fields, int32s, int32s, int32s):
		r.out.String(fmt.Sprintf("%04d-%02d-%02dT00:00:00Z", get(0).Int(), get(1).Int(), get(2).Int()))
	case name == "google.type.TimeOfDay" && hasKinds(fields, int32s, int32s, int32s, int32s):
		r.out.Time(get(0).Int()*3600+get(1).Int()*60+get(2).Int(), get(3).Int())
	case name == "confluent.type.Decimal" && hasKinds(fields, protoreflect.BytesKind, protoreflect.Uint32Kind, int32s):
		r.fail(r.out.Decimal(get(0).Bytes(), get(2).Int()))
	case name == "google.protobuf.Value" && m.Descriptor().Oneofs().Len() == 1:
		if field := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); field != nil {
			r.field(field, m.Get(field), depth)
		} else {
			r.out.Null()
		}
	case wrappers[name] && fields.Len() == 1 &&
		(fields.Get(0).Message() == nil || fields.Get(0).Cardinality() == protoreflect.Repeated):
		r.field(fields.Get(0), get(0), depth)
	default:
		return false
	}
	return true
}

// wrappers stand for their one field.
var wrappers = map[protoreflect.FullName]bool{
	"google.protobuf.DoubleValue": true, "google.protobuf.FloatValue": true,
	"google.protobuf.Int64Value": true, "google.protobuf.UInt64Value": true,
	"google.protobuf.Int32Value": true, "google.protobuf.UInt32Value": true,
	"google.protobuf.BoolValue": true, "google.protobuf.StringValue": true, "google.protobuf.BytesValue": true,
	"google.protobuf.Struct": true, "google.protobuf.ListValue": true, "google.type.Decimal": true,
}

func hasKinds(fields protoreflect.FieldDescriptors, kinds ...protoreflect.Kind) bool {
	if fields.Len() != len(kinds) {
		return false
	}
	for i, kind := range kinds {
		if field := fields.Get(i); field.Kind() != kind || field.IsList() {
			return false
		}
	}
	return true
}
