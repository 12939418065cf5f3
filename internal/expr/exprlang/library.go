package exprlang

import (
	"fmt"

	"github.com/expr-lang/expr/builtin"

	"github.com/mullion/mullion/record"
)

// borrows completes a function with expr's own implementation, at the cost of
// boxing. It suits those over strings and ints that are seldom on a hot path.
func (f function) borrows(name string, result record.Type) function {
	return f.gives(result, func(a arguments) (record.Value, error) {
		v, err := callLibrary(name, toGo(a)...)
		return orNull(fromGo(v), err)
	})
}

func callLibrary(name string, args ...any) (result any, err error) {
	if f := builtin.Builtins[builtin.Index[name]]; f.Safe != nil {
		result, _, err = f.Safe(maxText, args...)
	} else {
		result, err = f.Func(args...)
	}
	text, _ := result.(string)
	switch {
	case len(text) > maxText, err != nil && err.Error() == "memory budget exceeded": // its variable is not exported
		return nil, fmt.Errorf("%s: %w", name, errTextTooLong)
	case err != nil:
		return nil, fmt.Errorf("%s: %.200q", name, err.Error()) // it may hold a record's text
	}
	return result, nil
}

func toGo(a arguments) []any {
	args := make([]any, 0, len(a))
	for _, v := range a {
		if v.Kind() == record.KindInt {
			args = append(args, int(v.Int()))
		} else if !v.IsNull() {
			args = append(args, v.Text())
		}
	}
	return args
}

func fromGo(result any) record.Value {
	switch v := result.(type) {
	case string:
		return record.String(v)
	case int:
		return record.Int(int64(v))
	case float64:
		return double(v)
	}
	return null
}
