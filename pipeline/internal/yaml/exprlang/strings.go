package exprlang

var stringFunctions = map[string]function{
	"lower":       takes(stringType).invokes("lower").evenOfNil(),
	"upper":       takes(stringType).invokes("upper").evenOfNil(),
	"hasPrefix":   takes(stringType, stringType).invokes("starts_with"),
	"hasSuffix":   takes(stringType, stringType).invokes("ends_with"),
	"indexOf":     takes(stringType, stringType).invokes("index_of").evenOfNil(),
	"lastIndexOf": takes(stringType, stringType).invokes("last_index_of").evenOfNil(),
	"split":       takes(stringType, stringType).maybe(intType).does(buildingArray(stringType, "split")),
	"splitAfter":  takes(stringType, stringType).maybe(intType).does(buildingArray(stringType, "split_after")),
	"join":        takes(arrayType).maybe(stringType).does(join),
	"repeat":      takes(stringType, intType).invokes("repeat").evenOfNil(),
	"replace":     takes(stringType, stringType, stringType).maybe(intType).invokes("replace").evenOfNil(),
	"trim":        takes(stringType).maybe(stringType).does(trim).evenOfNil(),
	"trimPrefix":  trimAffix("trim_prefix"),
	"trimSuffix":  trimAffix("trim_suffix"),
	"toBase64":    takes(anyType).does(toBase64).evenOfNil(),
	"fromBase64":  takes(stringType).invokes("text_from_base64").evenOfNil(),
}

func join(args []*term) (*term, error) {
	array, err := convertElements(args[0], stringType)
	if err != nil {
		return nil, err
	}
	return invoke("join", append([]*term{array}, args[1:]...)...)
}

func trim(args []*term) (*term, error) {
	if len(args) == 1 {
		return invoke("trim_space", args...)
	}
	return invoke("trim_characters", args...)
}

// trimAffix removes one space if it is given no affix.
func trimAffix(name string) function {
	return takes(stringType).maybe(stringType).evenOfNil().does(func(args []*term) (*term, error) {
		if len(args) == 1 {
			return invoke(name, args[0], stringLiteral(" "))
		}
		return invoke(name, args...)
	})
}

func toBase64(args []*term) (*term, error) {
	if args[0].typ == bytesType {
		return invoke("to_base64", args[0])
	}
	text, err := convert(args[0], stringType)
	if err != nil {
		return nil, err
	}
	return invoke("to_base64", text)
}
