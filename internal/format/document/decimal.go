package document

import (
	"fmt"
	"math/big"

	"github.com/mullion/mullion/record"
)

// MaxIntegerBytes bounds a decimal's unscaled integer at nearly 10,000 digits.
// Printing a longer number takes more than linear time.
const MaxIntegerBytes = 4096

// Scaled returns a big-endian two's complement integer, divided by ten to the
// scale. It is a decimal if one can hold it, and otherwise a string such as 5e2.
func Scaled(integer []byte, scale int) record.Value {
	const wordBytes = 16
	if len(integer) == 0 {
		return record.NewDecimal(0, 0).Value()
	}
	if len(integer) <= wordBytes && 0 <= scale && scale <= record.MaxPrecision {
		hi := int64(int8(integer[0]) >> 7)
		lo := uint64(hi)
		for _, b := range integer {
			hi = hi<<8 | int64(lo>>56)
			lo = lo<<8 | uint64(b)
		}
		if decimal := record.DecimalFromWords(hi, lo, scale); decimal.Fits(record.MaxPrecision) {
			return decimal.Value()
		}
	}
	n := new(big.Int).SetBytes(integer)
	if int8(integer[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(integer))))
	}
	return record.String(fmt.Sprintf("%de%d", n, -scale))
}

// TrimSign drops the leading bytes of a two's complement integer that only repeat its sign.
func TrimSign(integer []byte) []byte {
	for len(integer) > 1 && int8(integer[0]) == int8(integer[1])>>7 {
		integer = integer[1:]
	}
	return integer
}
