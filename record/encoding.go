package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"
	"unsafe"
)

// The stored form of a value is a tag and a body. Encodings of one type sort
// as the values do, and none is a prefix of another, so they serve as keys.
//
//	0x01             null
//	0x02, 0x03       string, json: the bytes with 00 as 00 FF, then 00 01
//	0x04, 0x05       false, true
//	0x06             double: 8 bytes, big-endian, with the bits made to sort
//	0x07             decimal: the scale, then the high 64 bits as an int and the low as a uint
//	0x08             bytes: as a string
//	0x09, 0x0A, 0x0B array, map, row: the elements, then 00; a map's are key, value, key, ... in order of the keys
//	0x0C             timestamp of more than three digits: milliseconds as an int, then nanoseconds as a uint
//	0x0D, 0x0E       date, time: an int
//	0x10+8-n, 0x19+n int, negative or not: the n low bytes, big-endian
//	0x30+8-n, 0x39+n timestamp, likewise
//
// A uint is a byte n and then its n low bytes, big-endian.
const (
	tagEnd       = 0x00
	tagNull      = 0x01
	tagString    = 0x02
	tagJSON      = 0x03
	tagFalse     = 0x04
	tagTrue      = 0x05
	tagDouble    = 0x06
	tagDecimal   = 0x07
	tagBytes     = 0x08
	tagArray     = 0x09
	tagMap       = 0x0A
	tagRow       = 0x0B
	tagNanos     = 0x0C
	tagDate      = 0x0D
	tagTime      = 0x0E
	tagInt       = 0x10
	tagTimestamp = 0x30
	signedTags   = 18
)

var errMalformed = errors.New("malformed stored value")

// AppendValue appends the stored form of v, which sorts as Compare does.
func AppendValue(dst []byte, v Value) []byte {
	switch v.kind {
	case KindString:
		return appendEscaped(append(dst, tagString), v.Text())
	case KindJSON:
		return appendEscaped(append(dst, tagJSON), v.Text())
	case KindInt:
		return appendSigned(dst, tagInt, v.Int())
	case KindTimestamp:
		if v.scale != 0 {
			return AppendUint(AppendInt(append(dst, tagNanos), v.Int()), uint64(v.hi))
		}
		return appendSigned(dst, tagTimestamp, v.Int())
	case KindBool:
		return append(dst, tagFalse+byte(v.lo))
	case KindDouble:
		return binary.BigEndian.AppendUint64(append(dst, tagDouble), orderedBits(v.lo))
	case KindDecimal:
		return AppendUint(appendSigned(append(dst, tagDecimal, v.scale), tagInt, v.hi), v.lo)
	case KindBytes:
		return appendEscaped(append(dst, tagBytes), v.Text())
	case KindArray, KindMap, KindRow:
		dst = append(dst, tagArray+byte(v.kind-KindArray))
		return append(append(dst, v.Text()...), tagEnd)
	case KindDate:
		return AppendInt(append(dst, tagDate), v.Int())
	case KindTime:
		return AppendInt(append(dst, tagTime), v.Int())
	default:
		return append(dst, tagNull)
	}
}

// AppendRow appends the stored form of each value. The width is not recorded.
func AppendRow(dst []byte, row Row) []byte {
	for _, v := range row {
		dst = AppendValue(dst, v)
	}
	return dst
}

// AppendFields appends the stored form of the given fields of a row.
func AppendFields(dst []byte, row Row, fields []int) []byte {
	for _, i := range fields {
		dst = AppendValue(dst, row[i])
	}
	return dst
}

// AppendInt appends n in a form that sorts.
func AppendInt(dst []byte, n int64) []byte { return appendSigned(dst, tagInt, n) }

// AppendUint appends n in a form that sorts.
func AppendUint(dst []byte, n uint64) []byte {
	width := (bits.Len64(n) + 7) / 8
	return appendLow(append(dst, byte(width)), n, width)
}

// AppendBytes appends b behind its length. This form does not sort.
func AppendBytes(dst, b []byte) []byte { return append(AppendUint(dst, uint64(len(b))), b...) }

func appendSigned(dst []byte, tag byte, n int64) []byte {
	if n < 0 {
		width := (bits.Len64(^uint64(n)) + 7) / 8
		return appendLow(append(dst, tag+8-byte(width)), uint64(n), width)
	}
	width := (bits.Len64(uint64(n)) + 7) / 8
	return appendLow(append(dst, tag+9+byte(width)), uint64(n), width)
}

func appendLow(dst []byte, n uint64, width int) []byte {
	return binary.BigEndian.AppendUint64(dst, n<<(64-8*width))[:len(dst)+width]
}

func appendEscaped(dst []byte, s string) []byte {
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0x00, 0x01)
		}
		dst = append(append(dst, s[:zero]...), 0x00, 0xFF)
		s = s[zero+1:]
	}
}

func orderedBits(b uint64) uint64 {
	if b>>63 == 1 {
		return ^b
	}
	return b | 1<<63
}

// A Reader reads back what the Append functions wrote. After malformed input
// it returns zeros, and Err says so. Strings point into the input.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of src.
func NewReader(src []byte) Reader { return Reader{rest: src} }

// Err reports whether any read met malformed input.
func (r *Reader) Err() error {
	if r.failed {
		return errMalformed
	}
	return nil
}

// Rest returns the unread bytes.
func (r *Reader) Rest() []byte { return r.rest }

// More reports whether unread bytes remain.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Byte reads one byte.
func (r *Reader) Byte() byte { return byte(r.low(0, 1)) }

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 { return r.signed(r.Byte() - tagInt) }

// Uint reads what AppendUint wrote.
func (r *Reader) Uint() uint64 { return r.low(0, int(r.Byte())) }

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Row appends width values to dst.
func (r *Reader) Row(dst Row, width int) Row {
	for range width {
		dst = append(dst, r.Value())
	}
	return dst
}

// Value reads what AppendValue wrote.
func (r *Reader) Value() Value {
	switch tag := r.Byte(); {
	case tag >= tagTimestamp:
		return Timestamp(r.signed(tag - tagTimestamp))
	case tag >= tagInt:
		return Int(r.signed(tag - tagInt))
	case tag == tagString:
		return String(r.escaped())
	case tag == tagJSON:
		return JSON(r.escaped())
	case tag == tagFalse, tag == tagTrue:
		return Bool(tag == tagTrue)
	case tag == tagDouble:
		b := r.low(0, 8)
		if b>>63 == 0 {
			return Value{form: form{kind: KindDouble}, lo: ^b}
		}
		return Value{form: form{kind: KindDouble}, lo: b &^ (1 << 63)}
	case tag == tagDecimal:
		v := Value{form: form{kind: KindDecimal, scale: r.Byte()}, hi: r.Int(), lo: r.Uint()}
		if v.scale <= MaxPrecision {
			return v
		}
	case tag == tagNull:
		return Value{}
	case tag == tagBytes:
		return Bytes(String(r.escaped()).Bytes())
	case tag == tagArray, tag == tagMap, tag == tagRow:
		return r.nested(KindArray + Kind(tag-tagArray))
	case tag == tagNanos:
		return nanoTimestamp(r.Int(), int64(r.Uint()))
	case tag == tagDate:
		return Date(r.Int())
	case tag == tagTime:
		return Time(r.Int())
	}
	r.fail()
	return Value{}
}

// nested reads the elements of an array, a map or a row, and the tag that ends them.
func (r *Reader) nested(kind Kind) Value {
	elements := r.rest
	count := 0
	for r.More() && r.rest[0] != tagEnd {
		r.skip()
		count++
	}
	if !r.More() || kind == KindMap && count%2 != 0 {
		r.fail()
		return Value{}
	}
	elements = elements[:len(elements)-len(r.rest)]
	r.rest = r.rest[1:]
	if kind == KindMap {
		count /= 2
	}
	return nested(kind, elements, count)
}

// skip passes over one value. It does not recurse, so no input can exhaust the stack.
func (r *Reader) skip() {
	depth := 0
	for r.More() {
		switch tag := r.rest[0]; {
		case tag == tagArray, tag == tagMap, tag == tagRow:
			depth++
			r.rest = r.rest[1:]
		case tag == tagEnd && depth > 0:
			depth--
			r.rest = r.rest[1:]
		case tag == tagString, tag == tagJSON, tag == tagBytes:
			// Within the text, a zero is always followed by FF.
			_, rest, found := bytes.Cut(r.rest, []byte{0x00, 0x01})
			if !found {
				r.fail()
			}
			r.rest = rest
		default:
			r.Value()
		}
		if depth == 0 {
			return
		}
	}
	r.fail()
}

func (r *Reader) fail() {
	r.rest = nil
	r.failed = true
}

func (r *Reader) signed(class byte) int64 {
	switch {
	case class <= 8:
		return int64(r.low(^uint64(0), int(8-class)))
	case class < signedTags:
		return int64(r.low(0, int(class-9)))
	}
	r.fail()
	return 0
}

// low shifts the next width bytes into n.
func (r *Reader) low(n uint64, width int) uint64 {
	if width > 8 || width > len(r.rest) {
		r.fail()
		return 0
	}
	for _, b := range r.rest[:width] {
		n = n<<8 | uint64(b)
	}
	r.rest = r.rest[width:]
	return n
}

func (r *Reader) escaped() string {
	var unescaped []byte
	for {
		zero := bytes.IndexByte(r.rest, 0)
		if zero < 0 || zero+1 == len(r.rest) {
			r.fail()
			return ""
		}
		part := r.rest[:zero]
		last := r.rest[zero+1] != 0xFF
		r.rest = r.rest[zero+2:]
		if !last {
			unescaped = append(append(unescaped, part...), 0)
			continue
		}
		if unescaped != nil {
			part = append(unescaped, part...)
		}
		return unsafe.String(unsafe.SliceData(part), len(part))
	}
}
