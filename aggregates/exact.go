package aggregates

import (
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/mullion/mullion/record"
)

// An exact is the number mantissa × 2^exponent. Doubles are such numbers, and
// so are their sums and squares, so it holds those without rounding. Everyday
// sums take two or three words; the whole range of doubles takes 34.
type exact struct {
	mantissa big.Int
	exponent int
}

// exactRange bounds the exponent and the bits of any sum of squared doubles.
const exactRange = 8192

// split returns a finite double as mantissa × 2^exponent.
func split(f float64) (mantissa int64, exponent int) {
	const mantissaBits = 53
	fraction, exponent := math.Frexp(f)
	return int64(fraction * (1 << mantissaBits)), exponent - mantissaBits
}

// add adds mantissa × 2^exponent. Once x has grown to size it allocates nothing.
func (x *exact) add(w *workspace, mantissa *big.Int, exponent int) {
	switch {
	case mantissa.Sign() == 0:
		return
	case x.mantissa.Sign() == 0:
		x.mantissa.Set(mantissa)
		x.exponent = exponent
		return
	case exponent < x.exponent:
		x.mantissa.Lsh(&x.mantissa, uint(x.exponent-exponent))
		x.exponent = exponent
	case exponent > x.exponent:
		mantissa = w.shifted.Lsh(mantissa, uint(exponent-x.exponent))
	}
	x.mantissa.Add(&x.mantissa, mantissa)
}

func (x *exact) encode(dst []byte) []byte {
	size := (x.mantissa.BitLen() + 7) / 8
	dst = record.AppendInt(dst, int64(x.exponent))
	dst = record.AppendInt(dst, int64(x.mantissa.Sign()))
	dst = slices.Grow(record.AppendUint(dst, uint64(size)), size)
	x.mantissa.FillBytes(dst[len(dst) : len(dst)+size])
	return dst[:len(dst)+size]
}

func (x *exact) decode(r *record.Reader) error {
	exponent, sign, magnitude := r.Int(), r.Int(), r.Bytes()
	if exponent < -exactRange || exponent > exactRange || len(magnitude) > exactRange/8 {
		return errMalformed
	}
	x.exponent = int(exponent)
	x.mantissa.SetBytes(magnitude)
	if sign < 0 {
		x.mantissa.Neg(&x.mantissa)
	}
	return nil
}

func (x *exact) heap() int { return cap(x.mantissa.Bits()) * bits.UintSize / 8 }

// A workspace holds big integers whose memory is reused from call to call.
type workspace struct {
	// top, bottom, product and spread are free for an accumulator to use.
	top, bottom, product big.Int
	spread               exact

	shifted, quotient, remainder big.Int
	powersOfTen                  []*big.Int
}

// ratio returns a / b as fraction × 2^exponent, correctly rounded. Keeping the
// exponent apart means that it cannot overflow.
func (w *workspace) ratio(a, b *big.Int) (fraction float64, exponent int) {
	if a.Sign() == 0 {
		return 0, 0
	}
	const quotientBits = 61 // or one more: well over a double's 53, and within an int64
	shift := quotientBits + b.BitLen() - a.BitLen()
	if shift > 0 {
		a = w.shifted.Lsh(a, uint(shift))
	} else {
		b = w.shifted.Lsh(b, uint(-shift))
	}
	w.quotient.QuoRem(a, b, &w.remainder)
	sign := float64(w.quotient.Sign())
	magnitude := w.quotient.Abs(&w.quotient).Int64()
	if w.remainder.Sign() != 0 {
		magnitude |= 1 // so that what only looks like a tie rounds up
	}
	return sign * float64(magnitude), -shift
}

// powerOfTen returns 10^n, which the caller must not change.
func (w *workspace) powerOfTen(n int) *big.Int {
	for i := len(w.powersOfTen); i <= n; i++ {
		w.powersOfTen = append(w.powersOfTen, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil))
	}
	return w.powersOfTen[n]
}
