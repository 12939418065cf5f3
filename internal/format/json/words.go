package json

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// The functions here look at eight bytes at once. A branch for each byte would
// be mispredicted at the end of every string and number.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func wordAt(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8]) }

// plainEnd returns the position of the first quote, backslash, control or non-ASCII byte from i on, or the end.
func plainEnd(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		w := wordAt(text, i)
		special := (w | (w - ' '*eachByte) | ((w ^ '"'*eachByte) - eachByte) | ((w ^ '\\'*eachByte) - eachByte)) & highBits
		if special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(text) && text[i]-' ' < utf8.RuneSelf-' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// digitsEnd returns the position of the first byte from i on that is no digit, or the end.
func digitsEnd(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if other := nonDigits(wordAt(text, i)); other != 0 {
			return i + bits.TrailingZeros64(other)/8
		}
	}
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

// nonDigits has its lowest bit in the first byte that is no digit.
func nonDigits(w uint64) uint64 {
	return (w | (w - '0'*eachByte) | (w + (0x7F-'9')*eachByte)) & highBits
}

// eightDigits converts a word of digits, by joining neighbours: ones, then twos, then fours.
func eightDigits(w uint64) int64 {
	w -= '0' * eachByte
	w = (w*10 + w>>8) & 0x00FF00FF00FF00FF
	w = (w*100 + w>>16) & 0x0000FFFF0000FFFF
	return int64(uint32(w*10000 + w>>32))
}

// padded keeps the first count bytes of a word, and puts zeros before them: 123 becomes 00000123.
func padded(w uint64, count int) uint64 { return w<<(64-8*uint(count)) | '0'*eachByte>>(8*uint(count)) }

// ParseDigits reads a number of digits alone that is too short to overflow. Most numbers are such.
func ParseDigits(text string) (n int64, ok bool) {
	const safeDigits = 18
	b := asBytes(text)
	switch count := len(b); {
	case count == 0 || count > safeDigits:
		return 0, false
	case 4 <= count && count <= 8:
		// The first four bytes and the last four overlap, and agree where they do.
		last := uint64(binary.LittleEndian.Uint32(b[count-4:]))
		w := padded(uint64(binary.LittleEndian.Uint32(b))|last<<(8*uint(count-4)), count)
		return eightDigits(w), nonDigits(w) == 0
	case 8 < count && count <= 16:
		high, low := padded(wordAt(b, 0), count-8), wordAt(b, count-8)
		return eightDigits(high)*1e8 + eightDigits(low), nonDigits(high)|nonDigits(low) == 0
	}
	for _, c := range b {
		digit := c - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, true
}
