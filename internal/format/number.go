package format

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/mullion/mullion/internal/format/json"
)

// parseInt reads a number in any spelling whose value is whole, such as 12.0 or 1e3.
func parseInt(text string) (int64, bool) {
	if n, ok := json.ParseDigits(text); ok {
		return n, true
	}
	number, ok := splitNumber(text)
	n, exact, fits := number.floor(0)
	return n, ok && exact && fits
}

// parseFloat also takes the words in which Java, and a sink, write what JSON has no number for.
func parseFloat(text string, width int) (float64, bool) {
	// ParseFloat alone would take "inf", "0x1p4" and "1_000".
	if _, ok := splitNumber(text); !ok && text != "NaN" && text != "Infinity" && text != "-Infinity" {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, width)
	if f == 0 {
		f = 0 // -0 would be a group of its own
	}
	return f, err == nil
}

// A number is the digits of whole and fraction, times ten to the exponent.
type number struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func splitNumber(text string) (n number, ok bool) {
	text, n.negative = strings.CutPrefix(text, "-")
	if !n.negative {
		text = strings.TrimPrefix(text, "+")
	}
	n.whole, text = cutDigits(text)
	if rest, found := strings.CutPrefix(text, "."); found {
		n.fraction, text = cutDigits(rest)
	}
	if text != "" {
		exponent, err := strconv.ParseInt(text[1:], 10, 30)
		if err != nil || text[0]|' ' != 'e' {
			return number{}, false
		}
		n.exponent = int(exponent)
	}
	return n, n.whole != "" || n.fraction != ""
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	return text[:end], text[end:]
}

// floor returns the number times ten to the shift, rounded down. It takes time
// in proportion to the digits, whatever the exponent.
func (n *number) floor(shift int) (result int64, exact, fits bool) {
	point := len(n.whole) + n.exponent + shift
	count := len(n.whole) + len(n.fraction)
	var size uint64
	exact = true
	for i := 0; i < count || i < point && size != 0; i++ {
		if i >= point {
			exact = exact && n.digit(i) == 0
			continue
		}
		carry, tens := bits.Mul64(size, 10)
		if carry != 0 || tens > math.MaxInt64 {
			return 0, false, false
		}
		size = tens + n.digit(i)
	}
	if !n.negative {
		return int64(size), exact, size <= math.MaxInt64
	}
	if !exact {
		size++
	}
	return int64(-size), exact, size <= 1<<63
}

// millionths returns what floor drops, in millionths, rounded down.
func (n *number) millionths(shift int) int {
	const digits, one = 6, 1_000_000
	point := len(n.whole) + n.exponent + shift
	result := 0
	for i := point; i < point+digits; i++ {
		result = result*10 + int(n.digit(i))
	}
	if !n.negative {
		return result
	}
	for i := max(0, point+digits); i < len(n.whole)+len(n.fraction); i++ {
		if n.digit(i) != 0 {
			result++
			break
		}
	}
	return (one - result) % one
}

// digit returns 0 for a position outside the digits.
func (n *number) digit(i int) uint64 {
	if i < 0 {
		return 0
	}
	if i < len(n.whole) {
		return uint64(n.whole[i] - '0')
	}
	i -= len(n.whole)
	if i < len(n.fraction) {
		return uint64(n.fraction[i] - '0')
	}
	return 0
}
