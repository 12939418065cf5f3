package json

import "unsafe"

// AppendCompact appends valid JSON without the spaces between its tokens.
func AppendCompact(dst []byte, text string) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			end := stringEnd(text, i)
			dst = append(dst, text[i:end]...)
			i = end - 1
		case c > ' ':
			dst = append(dst, c)
		}
	}
	return dst
}

// stringEnd returns the position after the JSON string that opens at start.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// asString and asBytes share memory with their argument, which nobody changes meanwhile.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
