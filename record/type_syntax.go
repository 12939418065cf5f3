package record

import (
	"fmt"
	"regexp"
	"strings"
)

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// String returns the type as a pipeline file spells it.
func (t Type) String() string {
	switch {
	case t.Kind == KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.detail == detail{}:
		return t.Kind.String()
	}
	switch t.Kind {
	case KindInt:
		return fmt.Sprintf("int%d", t.bits)
	case KindDouble:
		return fmt.Sprintf("float%d", t.bits)
	case KindTimestamp, KindTime:
		name := t.Kind.String()
		if t.ntz {
			name += "_ntz"
		}
		if t.extraDigits == 0 {
			return name
		}
		return fmt.Sprintf("%s(%d)", name, t.FractionDigits())
	case KindJSON:
		return fmt.Sprintf("json array<%s>", t.Elem())
	case KindArray:
		return fmt.Sprintf("array<%s>", t.Elem())
	case KindMap:
		return fmt.Sprintf("map<%s, %s>", t.Key(), t.Elem())
	default:
		fields := make([]string, len(t.Fields()))
		for i, f := range t.Fields() {
			name := f.Name
			if !plainName.MatchString(name) {
				name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
			}
			fields[i] = name + " " + f.Type.String()
		}
		return "row<" + strings.Join(fields, ", ") + ">"
	}
}
