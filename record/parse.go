package record

import (
	"errors"
	"math/bits"
	"strconv"
	"strings"
)

var (
	errNotANumber    = errors.New("not a number")
	errTooManyDigits = errors.New("too many digits")
)

// ParseDecimal reads a number such as -12.5 or 1.25e3 as a decimal(precision, scale).
// It takes time in proportion to the text, whatever the exponent.
func ParseDecimal(text string, precision, scale int) (Decimal, error) {
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, text := cutDigits(text)
	var fraction string
	if rest, found := strings.CutPrefix(text, "."); found {
		fraction, text = cutDigits(rest)
	}
	exponent, err := parseExponent(text)
	count := len(whole) + len(fraction)
	if err != nil || count == 0 {
		return Decimal{}, errNotANumber
	}
	if exponent == 0 && len(fraction) <= scale && len(whole)+scale <= min(precision, wordDigits) {
		// Most amounts need no rounding, and fit a machine word.
		unscaled := appendDigits(appendDigits(0, whole), fraction) * int64(powersOfTen[scale-len(fraction)].lo)
		if negative {
			unscaled = -unscaled
		}
		return NewDecimal(unscaled, scale), nil
	}
	digit := func(i int) uint64 {
		switch {
		case i < 0 || i >= count:
			return 0
		case i < len(whole):
			return uint64(whole[i] - '0')
		}
		return uint64(fraction[i-len(whole)] - '0')
	}

	d := NewDecimal(0, scale)
	kept := len(whole) + exponent + scale
	for i, significant := 0, 0; i < kept && (i < count || significant > 0); i++ {
		if significant > 0 || digit(i) != 0 {
			significant++
			if significant > precision {
				return Decimal{}, errTooManyDigits
			}
			d = d.timesPlus(10, digit(i))
		}
	}
	if digit(kept) >= 5 {
		d = d.timesPlus(1, 1)
		if !d.Fits(precision) {
			return Decimal{}, errTooManyDigits
		}
	}
	if negative {
		return d.Neg(), nil
	}
	return d, nil
}

func appendDigits(n int64, digits string) int64 {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

func (d Decimal) timesPlus(factor, addend uint64) Decimal {
	hi, lo := bits.Mul64(d.lo, factor)
	lo, carry := bits.Add64(lo, addend, 0)
	return Decimal{hi: d.hi*int64(factor) + int64(hi+carry), lo: lo, scale: d.scale}
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

func parseExponent(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	if text[0] != 'e' && text[0] != 'E' {
		return 0, errNotANumber
	}
	exponent, err := strconv.ParseInt(text[1:], 10, 30)
	if _, rest := cutDigits(text[min(2, len(text)):]); rest == "" && errors.Is(err, strconv.ErrRange) {
		err = nil // the exponent is saturated, which gives the same result
	}
	return int(exponent), err
}
