package protobuf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/document"
)

// maxValues bounds the fields and elements of one record, each of which may
// take a hundred times its bytes once it is decoded.
const maxValues = 500_000

// Read decodes the message indexes and a message into a tree.
func (s *Schema) Read(into *document.Tree, data []byte) error {
	descriptor, data, err := s.message(data)
	if err != nil {
		return err
	}
	if len(data) > maxValues && countValues(descriptor, data, 0) > maxValues {
		return fmt.Errorf("holds more than %d fields and elements", maxValues)
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := unmarshal(data, message); err != nil {
		// The library varies the space after its prefix from build to build.
		cause := strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
		return fmt.Errorf("is not a valid %s: %s", descriptor.FullName(), cause)
	}
	r := reader{out: into}
	r.message(message, 0)
	return r.err
}

func unmarshal(data []byte, into proto.Message) (err error) {
	// The library panics at a map key that comes again with another wire type.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot parse invalid wire-format data (%v)", cause)
		}
	}()
	// A level of a Struct is three messages.
	return proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 3 * format.MaxDepth}.Unmarshal(data, into)
}

// countValues stops at what is malformed or too deep, which Unmarshal then refuses.
func countValues(message protoreflect.MessageDescriptor, data []byte, depth int) (count int) {
	for len(data) > 0 && count <= maxValues && depth <= 3*format.MaxDepth {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		field := message.Fields().ByNumber(number)
		body := data[tagSize:size]
		if wireType == protowire.BytesType {
			body, _ = protowire.ConsumeBytes(body)
		}
		count++
		data = data[size:]
		switch {
		case field == nil:
		case field.Message() != nil:
			count += countValues(field.Message(), body, depth+1)
		case field.IsList() && wireType == protowire.BytesType:
			count += countPacked(field.Kind(), body)
		}
	}
	return count
}

func countPacked(kind protoreflect.Kind, body []byte) (count int) {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		return 0
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(body) / 4
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(body) / 8
	}
	for _, b := range body {
		if b < 0x80 {
			count++
		}
	}
	return count
}

// A reader keeps its first error.
type reader struct {
	out *document.Tree
	err error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) message(m protoreflect.Message, depth int) {
	if r.wellKnown(m, depth) {
		return
	}
	object := r.out.Open(document.Object)
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && r.err == nil; i++ {
		field := fields.Get(i)
		r.out.Key(string(field.Name()))
		if field.HasPresence() && !field.HasDefault() && !m.Has(field) {
			r.out.Null()
		} else {
			r.field(field, m.Get(field), depth+1)
		}
	}
	r.out.Close(object)
}

func (r *reader) field(field protoreflect.FieldDescriptor, v protoreflect.Value, depth int) {
	switch {
	case field.IsMap():
		r.entries(field.MapValue(), v.Map(), depth+1)
	case field.IsList():
		array := r.out.Open(document.Array)
		list := v.List()
		for i := 0; i < list.Len() && r.err == nil; i++ {
			r.single(field, list.Get(i), depth+1)
		}
		r.out.Close(array)
	default:
		r.single(field, v, depth)
	}
}

// entries sorts a map, so that a retraction has the same text as its row.
func (r *reader) entries(field protoreflect.FieldDescriptor, m protoreflect.Map, depth int) {
	keys := make([]protoreflect.MapKey, 0, m.Len())
	for key := range m.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	object := r.out.Open(document.Object)
	for i := 0; i < len(keys) && r.err == nil; i++ {
		key := keys[i].String()
		r.fail(document.CheckText(key))
		r.out.Key(key)
		r.single(field, m.Get(keys[i]), depth)
	}
	r.out.Close(object)
}

func (r *reader) single(field protoreflect.FieldDescriptor, v protoreflect.Value, depth int) {
	r.fail(r.out.Check(depth))
	if r.err != nil {
		return
	}
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		r.message(v.Message(), depth)
	case protoreflect.EnumKind:
		r.enum(field.Enum(), v.Enum())
	case protoreflect.StringKind:
		r.fail(document.CheckText(v.String()))
		r.out.String(v.String())
	case protoreflect.BytesKind:
		r.out.Bytes(v.Bytes())
	case protoreflect.BoolKind:
		r.out.Bool(v.Bool())
	case protoreflect.FloatKind:
		r.out.Float(float32(v.Float()))
	case protoreflect.DoubleKind:
		r.out.Double(v.Float())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		if v.Uint() <= math.MaxInt64 {
			r.out.Int(int64(v.Uint()))
		} else {
			r.out.Number(strconv.FormatUint(v.Uint(), 10))
		}
	default:
		r.out.Int(v.Int())
	}
}

func (r *reader) enum(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) {
	switch symbol := enum.Values().ByNumber(number); {
	case enum.FullName() == "google.protobuf.NullValue":
		r.out.Null()
	case symbol == nil:
		r.out.Int(int64(number))
	default:
		r.out.String(string(symbol.Name()))
	}
}
