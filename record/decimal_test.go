package record

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// decimals favours the edges of the machine-word paths and of the 38 digits.
var decimals = rapid.Custom(func(t *rapid.T) Decimal {
	edges := []string{"0", "9223372036854775807", "9223372036854775808", "18446744073709551615", "18446744073709551616", strings.Repeat("9", MaxPrecision)}
	digits := rapid.OneOf(
		rapid.StringMatching(`[0-9]{1,4}`), rapid.StringMatching(`[0-9]{17,20}`), rapid.StringMatching(`[0-9]{36,38}`),
		rapid.StringMatching(`[1-9]{0,3}[459]?0{0,34}[01]`), rapid.SampledFrom(edges),
	).Draw(t, "digits")
	n, _ := new(big.Int).SetString(digits[:min(len(digits), MaxPrecision)], 10)
	words := new(big.Int)
	if rapid.Bool().Draw(t, "negative") {
		n.Neg(n)
	}
	lo := words.And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	return DecimalFromWords(words.Rsh(n, 64).Int64(), lo, scales.Draw(t, "scale"))
})

var scales = rapid.IntRange(0, MaxPrecision)

func ratOf(d Decimal) *big.Rat {
	return new(big.Rat).SetFrac(d.Unscaled(), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(d.Scale())), nil))
}

// rounded is the oracle: FloatString rounds half away from zero.
func rounded(exact *big.Rat, precision, scale int) (text string, fits bool) {
	text = exact.FloatString(scale)
	significant := strings.TrimLeft(strings.NewReplacer("-", "", ".", "").Replace(text), "0")
	if significant == "" {
		text = strings.TrimPrefix(text, "-")
	}
	return text, len(significant) <= precision
}

func TestDecimalAgainstBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 15 {
			checkOperations(t, decimals.Draw(t, "d"), decimals.Draw(t, "e"), scales.Draw(t, "result scale"))
		}
	})
}

func checkOperations(t rapid.TB, d, e Decimal, scale int) {
	x, y := ratOf(d), ratOf(e)
	check := func(operation string, exact *big.Rat, scale int) func(Decimal, bool) {
		return func(got Decimal, ok bool) {
			if want, fits := rounded(exact, MaxPrecision, scale); ok != fits || ok && got.String() != want {
				t.Fatalf("%s of %s and %s at scale %d = %s, %v; want %s, %v", operation, d, e, scale, got, ok, want, fits)
			}
		}
	}
	check("Neg", new(big.Rat).Neg(x), d.Scale())(d.Neg(), true)
	check("Rescale", x, scale)(d.Rescale(scale))
	check("DecimalFromBig", x, scale)(DecimalFromBig(d.Unscaled(), d.Scale(), scale))
	check("Add", new(big.Rat).Add(x, y), max(d.Scale(), e.Scale()))(d.Add(e))
	for _, scale := range []int{scale, min(d.Scale()+e.Scale(), MaxPrecision), d.Scale()} {
		check("Mul", new(big.Rat).Mul(x, y), scale)(d.Mul(e, scale))
		if y.Sign() != 0 {
			check("Quo", new(big.Rat).Quo(x, y), scale)(d.Quo(e, scale))
		} else if _, ok := d.Quo(e, scale); ok {
			t.Fatalf("%s / 0 succeeded", d)
		}
	}
	_, fits := rounded(x, scale, d.Scale())
	nearest, _ := x.Float64()
	if d.Compare(e) != x.Cmp(y) || d.Sign() != x.Sign() || d.Fits(scale) != fits || d.Float() != nearest {
		t.Fatalf("%s: Compare(%s) = %d, Sign = %d, Fits(%d) = %v, Float = %v", d, e, d.Compare(e), d.Sign(), scale, d.Fits(scale), d.Float())
	}
}

// TestDecimalWordEdges covers every pair of the values that random ones seldom bring together.
func TestDecimalWordEdges(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -15, -2, -1, 0, 1, 2, 5, 999_999_999_999_999_999, math.MaxInt64}
	for _, scale := range [][3]int{{0, 0, 0}, {0, 0, 18}, {1, 0, 0}, {0, 18, 0}, {18, 1, 19}, {19, 0, 1}} {
		for _, a := range edges {
			for _, b := range edges {
				checkOperations(t, NewDecimal(a, scale[0]), NewDecimal(b, scale[1]), scale[2])
			}
		}
	}
}

var numberSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?0*(\d+))?$`)

func checkParse(t rapid.TB, text string, precision, scale int) {
	got, err := ParseDecimal(text, precision, scale)
	parts := numberSyntax.FindStringSubmatch(text)
	if parts == nil {
		if err == nil {
			t.Fatalf("ParseDecimal(%q) = %s; want an error", text, got)
		}
		return
	}
	if len(parts[3]) > 3 {
		return // too large for the oracle; see TestParseDecimalHugeExponents
	}
	exact, _ := new(big.Rat).SetString(text)
	if want, fits := rounded(exact, precision, scale); fits != (err == nil) || fits && got.String() != want {
		t.Fatalf("ParseDecimal(%q, %d, %d) = %s, %v; want %s, fitting: %v", text, precision, scale, got, err, want, fits)
	}
}

func TestParseDecimalAgainstBig(t *testing.T) {
	texts := rapid.StringMatching(`[-+]?(0{0,3}[0-9]{0,6}|9{1,40})(\.([0-9]{0,6}|[049]{1,40}5?))?([eE][-+]?[0-9]{0,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			precision := rapid.IntRange(1, MaxPrecision).Draw(t, "precision")
			checkParse(t, texts.Draw(t, "text"), precision, rapid.IntRange(0, precision).Draw(t, "scale"))
		}
	})
}

func TestParseDecimalHugeExponents(t *testing.T) {
	for text, want := range map[string]string{
		"1e500000000":             "too many digits",
		"1e99999999999999999999":  "too many digits",
		"0e99999999999999999999":  "0.00",
		"1e-500000000":            "0.00",
		"1e-99999999999999999999": "0.00",
		"1e99999999999999999999x": "not a number",
	} {
		d, err := ParseDecimal(text, 10, 2)
		got := d.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("ParseDecimal(%q) = %s; want %s", text, got, want)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"12.5", "-.005", "+1.25E3", "9.995", "1e", "", "1_0", "0x1p2"} {
		f.Add(text, uint8(2), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		precision = precision%MaxPrecision + 1
		checkParse(t, text, int(precision), int(scale%(precision+1)))
	})
}
