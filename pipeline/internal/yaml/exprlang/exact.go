package exprlang

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// A literal such as 0.19 is a double, but must not turn a decimal beside it into
// one. So a term that is made of literals and ints has a second, exact reading,
// and the operator that meets it chooses: price * 1.19 multiplies decimals, and
// weight * 1.19 doubles. Only the chosen reading reaches the tree.

// fractionLiteral is a double, and the decimal with the digits that were written, if they fit one.
func fractionLiteral(value float64, digits string) *term {
	x := literal(record.Double(value), doubleType)
	mantissa, exponent, _ := strings.Cut(digits, "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.ParseInt(exponent, 10, 16) // 0 if absent, and saturated if huge
	scale := max(0, len(fraction)-int(shift))
	if scale > record.MaxPrecision {
		return x
	}
	if d, err := record.ParseDecimal(digits, record.MaxPrecision, scale); err == nil {
		whole := max(0, len(d.Unscaled().String())-scale)
		x.exact = literal(d.Value(), expr.DecimalWith(whole, scale))
	}
	return x
}

// exactly returns a term that yields ints or decimals, or nil if x has no such reading.
func exactly(x *term) *term {
	if x.is(record.KindInt) || isDecimal(x) {
		return x
	}
	return x.exact
}

// allExactly returns the exact reading of each term, or nil if one has none.
func allExactly(terms []*term) []*term {
	exact := slices.Clone(terms)
	for i, x := range terms {
		if isNil(x) {
			continue
		}
		exact[i] = exactly(x)
		if exact[i] == nil {
			return nil
		}
	}
	return exact
}
