package exprlang

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// A builder makes the term of an operation from those of its operands.
type builder = func(args []*term) (*term, error)

// A function gives null if any argument is null.
type function struct {
	params   []record.Type
	optional int  // how many of the last parameters may be left out
	variadic bool // the last parameter may repeat
	// build gets arguments that are converted to the parameters' types, and no bare nil.
	build builder
	// acceptsNil lets build have a bare nil too, so that the null result gets a type.
	acceptsNil bool
}

func takes(params ...record.Type) function { return function{params: params} }

func (f function) maybe(params ...record.Type) function {
	f.params = slices.Concat(f.params, params)
	f.optional = len(params)
	return f
}

func (f function) repeated() function {
	f.variadic = true
	return f
}

func (f function) does(build builder) function {
	f.build = build
	return f
}

// invokes completes a function that is one of the library's.
func (f function) invokes(name string) function { return f.does(invoking(name)) }

func invoking(function string) builder {
	return func(args []*term) (*term, error) { return invoke(function, args...) }
}

func (f function) evenOfNil() function {
	f.acceptsNil = true
	return f
}

func (f function) call(name string, args []*term) (*term, error) {
	if len(args) < len(f.params)-f.optional || len(args) > len(f.params) && !f.variadic {
		return nil, fmt.Errorf("%s takes %s, not %d", name, f.arity(), len(args))
	}
	converted := make([]*term, len(args))
	for i, arg := range args {
		var err error
		if converted[i], err = convert(arg, f.params[min(i, len(f.params)-1)]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if !f.acceptsNil && slices.ContainsFunc(args, isNil) {
		return nilLiteral, nil
	}
	result, err := f.build(converted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}

func (f function) arity() string {
	most := len(f.params)
	switch {
	case f.variadic:
		return fmt.Sprintf("%d or more arguments", most)
	case f.optional > 0:
		return fmt.Sprintf("%d to %d arguments", most-f.optional, most)
	case most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", most)
}
