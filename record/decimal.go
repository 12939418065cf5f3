package record

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// MaxPrecision is the number of digits that a decimal can hold.
const MaxPrecision = 38

// A Decimal is an exact number: an integer of at most 38 digits, divided by ten
// to the power of its scale. Operations that round do so half away from zero,
// and report false when the result needs more than 38 digits.
//
// Small numbers are computed in machine words, the others with math/big.
type Decimal struct {
	hi    int64
	lo    uint64
	scale uint8
}

// powersOfTen[n] is 10^n, with scale 0.
var powersOfTen = func() (powers [MaxPrecision + 1]Decimal) {
	powers[0].lo = 1
	for n := 1; n < len(powers); n++ {
		carry, lo := bits.Mul64(powers[n-1].lo, 10)
		powers[n] = Decimal{hi: powers[n-1].hi*10 + int64(carry), lo: lo}
	}
	return powers
}()

// wordDigits is the largest n for which 10^n fits an int64.
const wordDigits = 18

// NewDecimal returns unscaled / 10^scale, for a scale from 0 to 38.
func NewDecimal(unscaled int64, scale int) Decimal {
	return DecimalFromWords(unscaled>>63, uint64(unscaled), scale)
}

// DecimalFromWords is NewDecimal for a 128-bit two's complement integer.
// The caller checks with Fits that it has at most 38 digits.
func DecimalFromWords(hi int64, lo uint64, scale int) Decimal {
	return Decimal{hi: hi, lo: lo, scale: uint8(scale)}
}

// DecimalFromBig returns unscaled / 10^from, rounded to the given scale.
func DecimalFromBig(unscaled *big.Int, from, scale int) (Decimal, bool) {
	n := new(big.Int)
	switch shift := scale - from; {
	case unscaled.Sign() == 0 || -shift > unscaled.BitLen():
		// Rounds to zero; the power of ten could be huge.
	case shift > MaxPrecision:
		return Decimal{}, false
	case shift >= 0:
		n.Mul(unscaled, bigPowerOfTen(shift))
	default:
		n = roundedQuotient(unscaled, bigPowerOfTen(-shift))
	}
	if n.BitLen() > 127 {
		return Decimal{}, false
	}
	lo := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	d := DecimalFromWords(n.Rsh(n, 64).Int64(), lo, scale)
	return d, d.Fits(MaxPrecision)
}

// Value returns d as a value.
func (d Decimal) Value() Value {
	return Value{form: form{kind: KindDecimal, scale: d.scale}, hi: d.hi, lo: d.lo}
}

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int { return int(d.scale) }

// Words returns the unscaled integer in 128-bit two's complement.
func (d Decimal) Words() (hi int64, lo uint64) { return d.hi, d.lo }

// Unscaled returns d times ten to the power of its scale.
func (d Decimal) Unscaled() *big.Int {
	n := big.NewInt(d.hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(d.lo))
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int { return d.compareWords(Decimal{}) }

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	lo, borrow := bits.Sub64(0, d.lo, 0)
	return Decimal{hi: -d.hi - int64(borrow), lo: lo, scale: d.scale}
}

// Fits reports whether d has at most that many digits.
func (d Decimal) Fits(precision int) bool {
	limit := powersOfTen[precision]
	return d.compareWords(limit) < 0 && d.compareWords(limit.Neg()) > 0
}

// Compare orders two decimals of any scales.
func (d Decimal) Compare(e Decimal) int {
	if d.scale == e.scale {
		return d.compareWords(e)
	}
	if a, b, ok := align(d, e); ok {
		return a.compareWords(b)
	}
	scale := max(d.Scale(), e.Scale())
	return d.unscaledAt(scale).Cmp(e.unscaledAt(scale))
}

// Rescale returns d with another scale, from 0 to 38.
func (d Decimal) Rescale(scale int) (Decimal, bool) {
	shift := scale - d.Scale()
	n, small := d.word()
	switch {
	case shift == 0:
		return d, true
	case small && shift > 0 && shift <= wordDigits:
		return product(n, int64(powersOfTen[shift].lo), scale), true
	case small && shift < 0 && -shift <= wordDigits:
		divisor := int64(powersOfTen[-shift].lo)
		return NewDecimal(n/divisor+n%divisor*2/divisor, scale), true
	}
	return DecimalFromBig(d.Unscaled(), d.Scale(), scale)
}

// Add returns d + e, at the larger of their scales.
func (d Decimal) Add(e Decimal) (Decimal, bool) {
	a, b, ok := align(d, e)
	if !ok {
		scale := max(d.Scale(), e.Scale())
		return DecimalFromBig(new(big.Int).Add(d.unscaledAt(scale), e.unscaledAt(scale)), scale, scale)
	}
	// A sum that wraps 128 bits lands beyond 38 digits on the other side.
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	sum := Decimal{hi: a.hi + b.hi + int64(carry), lo: lo, scale: a.scale}
	return sum, sum.Fits(MaxPrecision)
}

// Mul returns d × e at the given scale.
func (d Decimal) Mul(e Decimal, scale int) (Decimal, bool) {
	a, smallA := d.word()
	b, smallB := e.word()
	if smallA && smallB && scale == d.Scale()+e.Scale() {
		return product(a, b, scale), true
	}
	return DecimalFromBig(new(big.Int).Mul(d.Unscaled(), e.Unscaled()), d.Scale()+e.Scale(), scale)
}

// Quo returns d / e at the given scale. It reports false if e is zero.
func (d Decimal) Quo(e Decimal, scale int) (Decimal, bool) {
	a, smallA := d.word()
	b, smallB := e.word()
	if shift := scale + e.Scale() - d.Scale(); smallA && smallB && b != 0 && shift >= 0 && shift <= wordDigits {
		return quotient(a, powersOfTen[shift].lo, b, scale), true
	}
	return DecimalQuotient(d.unscaledAt(d.Scale()+e.Scale()), e.unscaledAt(d.Scale()+e.Scale()), scale)
}

// DecimalQuotient returns a / b at the given scale. It reports false if b is zero.
func DecimalQuotient(a, b *big.Int, scale int) (Decimal, bool) {
	if b.Sign() == 0 {
		return Decimal{}, false
	}
	return DecimalFromBig(roundedQuotient(new(big.Int).Mul(a, bigPowerOfTen(scale)), b), scale, scale)
}

// Float returns the nearest double.
func (d Decimal) Float() float64 {
	const exactDigits = 15 // both operands are exact, so the division rounds once
	if d.Fits(exactDigits) && d.scale <= exactDigits {
		return float64(int64(d.lo)) / float64(powersOfTen[d.scale].lo)
	}
	f, _ := new(big.Rat).SetFrac(d.Unscaled(), bigPowerOfTen(d.Scale())).Float64()
	return f
}

// String returns d with all the digits of its scale.
func (d Decimal) String() string { return string(d.appendText(nil)) }

func (d Decimal) appendText(dst []byte) []byte {
	if d.hi < 0 {
		dst = append(dst, '-')
		d = d.Neg()
	}
	var buffer [MaxPrecision + 2]byte
	var digits []byte
	if d.hi == 0 {
		digits = strconv.AppendUint(buffer[:0], d.lo, 10)
	} else {
		digits = d.Unscaled().Append(buffer[:0], 10)
	}
	whole := len(digits) - d.Scale()
	if whole <= 0 {
		dst = append(dst, "0."...)
		for range -whole {
			dst = append(dst, '0')
		}
		return append(dst, digits...)
	}
	dst = append(dst, digits[:whole]...)
	if d.scale > 0 {
		dst = append(append(dst, '.'), digits[whole:]...)
	}
	return dst
}

func (d Decimal) word() (n int64, small bool) { return int64(d.lo), d.hi == int64(d.lo)>>63 }

func (d Decimal) compareWords(e Decimal) int {
	if d.hi != e.hi {
		return cmp.Compare(d.hi, e.hi)
	}
	return cmp.Compare(d.lo, e.lo)
}

func (d Decimal) unscaledAt(scale int) *big.Int {
	n := d.Unscaled()
	return n.Mul(n, bigPowerOfTen(scale-d.Scale()))
}

func align(d, e Decimal) (a, b Decimal, ok bool) {
	scale := max(d.Scale(), e.Scale())
	a, fitsA := d.Rescale(scale)
	b, fitsB := e.Rescale(scale)
	return a, b, fitsA && fitsB
}

// product cannot overflow: 2^126 has fewer than 39 digits.
func product(a, b int64, scale int) Decimal {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return DecimalFromWords(int64(hi)-(a>>63&b)-(b>>63&a), lo, scale)
}

// quotient is a × factor / b, which like a product cannot overflow.
func quotient(a int64, factor uint64, b int64, scale int) Decimal {
	magnitude := func(n int64) uint64 { return uint64(max(n, -n)) } // also right for the least int64
	hi, lo := bits.Mul64(magnitude(a), factor)
	divisor := magnitude(b)
	lo, remainder := bits.Div64(hi%divisor, lo, divisor)
	q := DecimalFromWords(int64(hi/divisor), lo, scale)
	if remainder >= divisor-remainder {
		q = q.timesPlus(1, 1)
	}
	if (a < 0) != (b < 0) {
		return q.Neg()
	}
	return q
}

func bigPowerOfTen(n int) *big.Int {
	if n <= wordDigits {
		return new(big.Int).SetUint64(powersOfTen[n].lo)
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func roundedQuotient(a, b *big.Int) *big.Int {
	q, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	if remainder.Lsh(remainder, 1).CmpAbs(b) >= 0 {
		q.Add(q, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return q
}
