package expr

import (
	"fmt"
	"slices"

	"github.com/mullion/mullion/record"
)

// Call returns a call of a function of the library, with its usual result type.
//
// It refuses a constant argument that could never work, such as a pattern that
// does not compile, in words that suit a user. Any other error is a mistake of
// the front end: an unknown function, or arguments that it does not take.
func Call(name string, args ...*Node) (*Node, error) {
	f, err := resolve(name, args)
	if err != nil {
		return nil, err
	}
	if f.result == nil {
		return nil, fmt.Errorf("the function %s needs a result type", name)
	}
	return f.call(name, f.result(args), args)
}

// CallAs is Call with a chosen result type. Casts need one. Arithmetic takes
// one, and fails on a row whose result does not fit it.
func CallAs(name string, result record.Type, args ...*Node) (*Node, error) {
	f, err := resolve(name, args)
	if err != nil {
		return nil, err
	}
	isUsual := f.result != nil && f.result(args) == result
	if !isUsual && (f.chosenResult == nil || !f.chosenResult(result)) {
		return nil, fmt.Errorf("the function %s cannot give %s", name, result)
	}
	return f.call(name, result, args)
}

// resolve finds a function, and checks the arguments against its parameters.
func resolve(name string, args []*Node) (function, error) {
	f, known := library[name]
	if !known {
		return f, fmt.Errorf("there is no function %s", name)
	}
	if len(args) < len(f.params)-f.optional || len(args) > len(f.params) && !f.variadic {
		return f, fmt.Errorf("the function %s does not take %d arguments", name, len(args))
	}
	for i, arg := range args {
		if !f.params[min(i, len(f.params)-1)].accepts(arg) {
			return f, fmt.Errorf("the function %s does not take %s as argument %d", name, arg.Type, i+1)
		}
	}
	return f, nil
}

func (f function) call(name string, result record.Type, args []*Node) (*Node, error) {
	call := Node{Type: result, Form: CallForm, Function: name}.with(slices.Clone(args))
	for _, check := range f.callChecks {
		if err := check(call); err != nil {
			return nil, err
		}
	}
	return call, nil
}

// Fold returns the value of an expression as a literal, or the error that
// computing it gives. An expression with a column or a lambda is returned as it
// is, so a front end folds each node as it builds it.
func Fold(n *Node) (*Node, error) {
	if n.needsRow || n.Form == LiteralForm {
		return n, nil
	}
	v, err := Compile(n).Eval(nil)
	if err != nil {
		return nil, err
	}
	return Literal(v, n.Type), nil
}
