package statestore

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/mullion/mullion/record"
)

// A Codec converts between a view's keys or values and their stored form. A
// MapView is ordered by the bytes that its key codec writes.
type Codec[T any] interface {
	Append(dst []byte, value T) ([]byte, error)
	// Decode may keep pointers into src, but must not modify it.
	Decode(src []byte) (T, error)
}

// Codecs that keep the order of their values.
var (
	Int64s  Codec[int64]        = int64Codec{}
	Uint64s Codec[uint64]       = uint64Codec{}
	Values  Codec[record.Value] = valueCodec{}
	Rows    Codec[record.Row]   = rowCodec{}
	Strings Codec[string]       = stringCodec{}
	Bytes   Codec[[]byte]       = bytesCodec{}
	// SharedBytes is Bytes without the copy: what it decodes may be kept, but must not be modified.
	SharedBytes Codec[[]byte] = sharedBytesCodec{}
	// Nothing is for the values of a set.
	Nothing Codec[struct{}] = nothingCodec{}
)

// JSON returns a codec for any type that encoding/json handles. It keeps no order.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type int64Codec struct{}

func (int64Codec) Append(dst []byte, n int64) ([]byte, error) { return record.AppendInt(dst, n), nil }

func (int64Codec) Decode(src []byte) (int64, error) {
	r := record.NewReader(src)
	return r.Int(), r.Err()
}

type uint64Codec struct{}

func (uint64Codec) Append(dst []byte, n uint64) ([]byte, error) {
	return record.AppendUint(dst, n), nil
}

func (uint64Codec) Decode(src []byte) (uint64, error) {
	r := record.NewReader(src)
	return r.Uint(), r.Err()
}

type valueCodec struct{}

func (valueCodec) Append(dst []byte, v record.Value) ([]byte, error) {
	return record.AppendValue(dst, v), nil
}

func (valueCodec) Decode(src []byte) (record.Value, error) {
	r := record.NewReader(src)
	return r.Value(), r.Err()
}

type rowCodec struct{}

func (rowCodec) Append(dst []byte, row record.Row) ([]byte, error) {
	return record.AppendRow(dst, row), nil
}

func (rowCodec) Decode(src []byte) (record.Row, error) {
	r := record.NewReader(src)
	row := make(record.Row, 0, 4)
	for r.More() {
		row = append(row, r.Value())
	}
	return row, r.Err()
}

type stringCodec struct{}

func (stringCodec) Append(dst []byte, s string) ([]byte, error) { return append(dst, s...), nil }
func (stringCodec) Decode(src []byte) (string, error)           { return string(src), nil }

type bytesCodec struct{}

func (bytesCodec) Append(dst, b []byte) ([]byte, error) { return append(dst, b...), nil }
func (bytesCodec) Decode(src []byte) ([]byte, error)    { return bytes.Clone(src), nil }

type sharedBytesCodec struct{ bytesCodec }

func (sharedBytesCodec) Decode(src []byte) ([]byte, error) { return slices.Clip(src), nil }

type nothingCodec struct{}

func (nothingCodec) Append(dst []byte, _ struct{}) ([]byte, error) { return dst, nil }
func (nothingCodec) Decode([]byte) (struct{}, error)               { return struct{}{}, nil }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Append(dst []byte, value T) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(dst, text...), err
}

func (jsonCodec[T]) Decode(src []byte) (value T, err error) {
	err = json.Unmarshal(src, &value)
	return value, err
}
