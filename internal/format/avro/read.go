package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/record"
)

var errCutShort = errors.New("ends before all that its schema describes")

// Read appends the JSON for one datum. An error reads on from "the value".
func (s *Schema) Read(into *format.View, data []byte) error {
	if s.root.isBytes() {
		into.Bytes(data) // Confluent's serializers leave the length out
		return nil
	}
	r := reader{data: data, out: into}
	if r.value(s.root, 0); r.err == nil && len(r.data) > 0 {
		return fmt.Errorf("has %d bytes more than its schema describes", len(r.data))
	}
	return r.err
}

// A reader keeps its first error, and reads zeros from then on.
type reader struct {
	data []byte
	out  *format.View
	err  error
}

func (r *reader) fail(err error) {
	if err != nil && r.err == nil {
		r.err, r.data = err, nil
	}
}

func (r *reader) long() int64 {
	n, size := binary.Varint(r.data)
	switch {
	case size == 0:
		r.fail(errCutShort)
	case size < 0:
		r.fail(errors.New("holds a number of more than 64 bits"))
	default:
		r.data = r.data[size:]
	}
	return n
}

func (r *reader) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(r.data)) {
		r.fail(errCutShort)
		return nil
	}
	taken, r.data = r.data[:size], r.data[size:]
	return taken
}

func (r *reader) bytes() []byte { return r.take(r.long()) }

// bytesOf reads a bytes or a fixed.
func (r *reader) bytesOf(n *node) []byte {
	if n.size >= 0 {
		return r.take(int64(n.size))
	}
	return r.bytes()
}

// word reads up to eight bytes, the least significant first.
func (r *reader) word(size int64) uint64 {
	var b [8]byte
	copy(b[:], r.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

func (r *reader) choice(what string, count int) (index int64, ok bool) {
	if index = r.long(); index < 0 || index >= int64(count) {
		r.fail(fmt.Errorf("holds the index %d where its schema has %d %s", index, count, what))
	}
	return index, r.err == nil
}

func (r *reader) value(n *node, depth int) {
	if r.fail(r.out.Check(depth)); r.err != nil {
		return
	}
	switch n.kind {
	case kindNull:
		r.out.Raw("null")
	case kindBoolean:
		b := r.word(1)
		if r.out.Value(record.Bool(b == 1)); b > 1 {
			r.fail(fmt.Errorf("holds %d where its schema has a boolean", b))
		}
	case kindInteger:
		r.out.Value(record.Int(r.long()))
	case kindFloat:
		r.out.Float(math.Float32frombits(uint32(r.word(4))))
	case kindDouble:
		r.out.Value(record.Double(math.Float64frombits(r.word(8))))
	case kindString:
		r.fail(r.out.Text(r.bytes()))
	case kindBytes:
		r.out.Bytes(r.bytesOf(n))
	case kindEnum:
		if i, ok := r.choice("symbols", len(n.labels)); ok {
			r.out.Raw(n.labels[i])
		}
	case kindUnion:
		if i, ok := r.choice("branches", len(n.children)); ok {
			r.value(n.children[i], depth)
		}
	case kindRecord:
		r.record(n, depth+1)
	case kindArray, kindMap:
		r.collection(n, depth+1)
	default:
		r.logical(n)
	}
}

func (r *reader) record(n *node, depth int) {
	r.out.Raw("{")
	for i := 0; i < len(n.children) && r.err == nil; i++ {
		r.out.Raw(n.labels[i])
		r.value(n.children[i], depth)
		r.out.Raw(",")
	}
	r.out.Close('}')
}

func (r *reader) collection(n *node, depth int) {
	brackets := "[]"
	if n.kind == kindMap {
		brackets = "{}"
	}
	r.out.Raw(brackets[:1])
	for count := r.blockCount(); count > 0; count = r.blockCount() {
		for ; count > 0 && r.err == nil; count-- {
			if n.kind == kindMap {
				r.fail(r.out.Text(r.bytes()))
				r.out.Raw(":")
			}
			r.value(n.children[0], depth)
			r.out.Raw(",")
		}
	}
	r.out.Close(brackets[1])
}

func (r *reader) blockCount() int64 {
	count := r.long()
	if count < 0 {
		count = -count
		r.long() // the block's size, for readers that skip it
	}
	if count < 0 || count > format.MaxViewBytes/2 {
		r.fail(fmt.Errorf("holds an array or a map of %d elements", uint64(count)))
		return 0
	}
	return count
}

func (r *reader) logical(n *node) {
	switch n.kind {
	case kindTime:
		r.time(r.long(), n.unit)
	case kindDateText:
		r.dateText(r.bytes())
	case kindUUID:
		if b := r.bytesOf(n); r.err == nil {
			r.out.JSON = fmt.Appendf(r.out.JSON, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}
	case kindDuration:
		r.out.JSON = fmt.Appendf(r.out.JSON, `{"months":%d,"days":%d,"milliseconds":%d}`, r.word(4), r.word(4), r.word(4))
	case kindDecimal:
		r.fail(r.out.Decimal(r.bytesOf(n), int64(n.scale)))
	case kindBigDecimal:
		inner := reader{data: r.bytes()}
		r.fail(r.out.Decimal(inner.bytes(), inner.long()))
		r.fail(inner.err)
	default:
		scale := r.long()
		r.fail(r.out.Decimal(r.bytes(), scale))
	}
}

func (r *reader) time(count int64, unit time.Duration) {
	if unit == day {
		// The bounds are far outside all years, and keep the product from wrapping into them.
		r.out.Time(min(max(count, math.MinInt32), math.MaxInt32)*int64(day/time.Second), 0)
		return
	}
	perSecond := int64(time.Second / unit)
	r.out.Time(count/perSecond, count%perSecond*int64(unit))
}

// dateText reads Debezium's 2024-03-31Z.
func (r *reader) dateText(text []byte) {
	if date, err := time.Parse(time.DateOnly, string(bytes.TrimSuffix(text, []byte("Z")))); err == nil {
		r.out.Time(date.Unix(), 0)
	} else {
		r.fail(r.out.Text(text))
	}
}
