package record

import (
	"math"
	"strings"
	"unicode/utf8"
)

// AppendJSON appends the value as JSON. Timestamps, NaN and the infinities are
// quoted, bytes that are not UTF-8 become U+FFFD, and json is left as it is.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == KindString:
		return appendString(dst, v.Text())
	case v.kind == KindTimestamp, v.kind == KindDouble && (math.IsNaN(v.Double()) || math.IsInf(v.Double(), 0)):
		return append(v.AppendText(append(dst, '"')), '"')
	}
	return v.AppendText(dst)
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
		dst, plain = append(dst, s[plain:i]...), i+1
		if known := strings.IndexByte(special, c); known >= 0 {
			dst = append(dst, '\\', escapes[known])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xF])
		}
	}
	return append(append(dst, s[plain:]...), '"')
}
