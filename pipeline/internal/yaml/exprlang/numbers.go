package exprlang

import "fmt"

var numberFunctions = map[string]function{
	"abs":    takes(anyType).does(abs),
	"ceil":   takes(numberType).invokes("ceil"),
	"floor":  takes(numberType).invokes("floor"),
	"round":  takes(numberType).maybe(intType).does(round),
	"log2":   takes(doubleType).invokes("log2").evenOfNil(),
	"min":    extreme("least", "array_min"),
	"max":    extreme("greatest", "array_max"),
	"mean":   statistic("mean", "array_mean"),
	"median": statistic("median", "array_median"),

	"bitand":  bitwise("bit_and"),
	"bitor":   bitwise("bit_or"),
	"bitxor":  bitwise("bit_xor"),
	"bitnand": bitwise("bit_and_not"),
	"bitnot":  takes(intType).invokes("bit_not").evenOfNil(),
	"bitshl":  bitwise("shift_left"),
	"bitshr":  bitwise("shift_right"),
	"bitushr": bitwise("shift_right_unsigned"),
}

func bitwise(name string) function { return takes(intType, intType).invokes(name).evenOfNil() }

func abs(args []*term) (*term, error) {
	x, err := signed(args[0])
	if err != nil {
		return nil, fmt.Errorf("expected number, not %s", args[0].typeName())
	}
	return invokeAs(x.typ, "abs", x)
}

func round(args []*term) (*term, error) {
	switch {
	case len(args) == 2:
		return invoke("round", args...)
	case isDecimal(args[0]):
		return invoke("round", args[0], intLiteral(0))
	}
	return invoke("round_double", args[0])
}

// extreme builds min and max, of several values or of one array.
func extreme(ofSeveral, ofArray string) function {
	return takes(anyType).repeated().does(func(args []*term) (*term, error) {
		if len(args) > 1 {
			return unify(args, invoking(ofSeveral))
		}
		array, err := convert(args[0], arrayType)
		if err != nil {
			return nil, err
		}
		return invokeAs(array.element(), ofArray, array)
	})
}

// statistic builds mean and median, of several numbers or of one array.
func statistic(ofSeveral, ofArray string) function {
	return takes(anyType).repeated().does(func(args []*term) (*term, error) {
		if len(args) == 1 && (isJSON(args[0]) || isArray(args[0])) {
			array, err := convertElements(args[0], doubleType)
			if err != nil {
				return nil, err
			}
			return invoke(ofArray, array)
		}
		numbers, err := convertAll(args, doubleType)
		if err != nil {
			return nil, err
		}
		return invoke(ofSeveral, numbers...)
	})
}
