package record

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// AppendJSON appends the value as JSON. Timestamps, NaN and the infinities are
// quoted, bytes that are not UTF-8 become U+FFFD, and json is left as it is.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == KindString:
		text := v.Text()
		if !utf8.ValidString(text) { // much faster than ToValidUTF8 on valid text
			text = strings.ToValidUTF8(text, string(utf8.RuneError))
		}
		w := jx.Writer{Buf: dst}
		w.Str(text)
		return w.Buf
	case v.kind == KindTimestamp, v.kind == KindDouble && (math.IsNaN(v.Double()) || math.IsInf(v.Double(), 0)):
		return append(v.AppendText(append(dst, '"')), '"')
	}
	return v.AppendText(dst)
}
