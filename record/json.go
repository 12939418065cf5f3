package record

import (
	"strings"
	"unicode/utf8"
)

// AppendJSON appends the value as JSON. Timestamps, dates, times, NaN and the
// infinities are quoted, bytes are in base64, text that is not UTF-8 becomes
// U+FFFD, and json is left as it is.
//
// A value does not hold a row's field names, a float's width or a timestamp's
// precision and zone; a row appears as an array. Type.AppendJSON has them.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == KindString:
		return appendString(dst, v.Text())
	case v.quoted():
		return append(v.AppendText(append(dst, '"')), '"')
	}
	return v.AppendText(dst)
}

// quoted reports whether JSON shows the value as a string that needs no escapes.
func (v Value) quoted() bool {
	const always = 1<<KindTimestamp | 1<<KindBytes | 1<<KindDate | 1<<KindTime
	const exponent = 0x7FF << 52 // all ones in NaN and the infinities
	return always>>v.kind&1 == 1 || v.kind == KindDouble && v.lo&exponent == exponent
}

// AppendJSON appends v, a value of this type, as JSON. Rows and maps are objects.
func (t Type) AppendJSON(dst []byte, v Value) []byte {
	switch {
	case v.kind == KindString:
		return appendString(dst, v.Text())
	case v.quoted():
		return append(t.AppendText(append(dst, '"'), v), '"')
	}
	return t.AppendText(dst, v)
}

// AppendNested appends an array, a map or a row as AppendJSON does, but leaves
// each element, field and map value to appendElem.
func (t Type) AppendNested(dst []byte, v Value, appendElem func(t Type, dst []byte, v Value) []byte) []byte {
	if v.kind == KindMap {
		return t.appendMap(dst, v, appendElem)
	}
	fields := t.Fields()
	named := t.Kind == KindRow && len(fields) == v.Len()
	brackets := "[]"
	if named {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, elem := range v.Elements() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if named {
			dst = append(appendString(dst, fields[i].Name), ':')
		}
		dst = appendElem(t.child(i), dst, elem)
	}
	return append(dst, brackets[1])
}

func (t Type) appendMap(dst []byte, v Value, appendElem func(Type, []byte, Value) []byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for key, value := range v.Entries() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(appendString(dst, t.KeyText(key)), ':')
		dst = appendElem(t.Elem(), dst, value)
	}
	return append(dst, '}')
}

// KeyText returns a key of this map type as text, for formats whose maps have only strings as keys.
func (t Type) KeyText(key Value) string {
	if key.kind == KindString {
		return key.Text()
	}
	return string(t.Key().AppendText(nil, key))
}

// appendString does not use jx, whose writer would be allocated for each string.
// Stored keys hold these escapes, so they may not change.
func appendString(dst []byte, s string) []byte {
	const special, escapes, hex = "\"\\\n\r\t", `"\nrt`, "0123456789abcdef"
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, string(utf8.RuneError))
	}
	dst = append(dst, '"')
	plain := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[plain:i]...)
		plain = i + 1
		if known := strings.IndexByte(special, c); known >= 0 {
			dst = append(dst, '\\', escapes[known])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xF])
		}
	}
	return append(append(dst, s[plain:]...), '"')
}
