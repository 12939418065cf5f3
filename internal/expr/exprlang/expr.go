// Package exprlang compiles a pipeline's expressions to closures over rows.
//
// The syntax is that of expr-lang/expr, whose parser it uses. Types are checked
// at load, and null is SQL's. A compiled expression keeps no state and reads no
// clock, so tasks share it and a retraction computes what its insert did.
//
// A result may point into the row that it came from.
package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/record"
)

// An Env says which names an expression may use, and where they are in the row
// that it is evaluated on. A field of kind KindNull passes every type check, so
// it can stand for one whose own definition was refused.
type Env struct {
	// Fields are the first values of the row. In a select they are the group's fields.
	Fields record.Schema
	// Acc are read as acc.NAME. They follow Fields in the row.
	Acc record.Schema
	// Aggregates are the names of the aggregate functions, window_closed among
	// them, in lower case. Outside a select they only improve the messages.
	Aggregates []string
	// Select is nil unless aggregate functions may be called.
	Select *Select
}

// A Select lets an expression call aggregate functions.
type Select struct {
	// Input are the fields that the arguments of a call read.
	Input record.Schema
	// Call returns where in the row the result of a call will be, and its type.
	// The name is in lower case, and count(*) has no arguments. An error is
	// reported at the call.
	Call func(name string, args []*Expr) (slot int, result record.Type, err error)
}

// An Expr is a compiled expression.
type Expr struct {
	// Type is the type of the result. Its kind is KindNull for a bare nil.
	Type record.Type
	// Eval returns null with every error.
	Eval func(record.Row) (record.Value, error)
	// Fields are the positions in Env.Fields that Eval reads, ascending.
	Fields []int
	// Text is the source without regard to spacing, comments, quoting and spare
	// parentheses. Stored fingerprints hold it, so its form must not change.
	Text string

	root *node
}

// An Error is the reason that an expression is refused, with any hint.
type Error struct {
	// Offset counts the characters of the source before the fault.
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Compile checks and compiles an expression. An error is an *Error.
func Compile(source string, env Env) (*Expr, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	c := newCompiler(env, []rune(source), new(int))
	return c.expression(tree, scope{})
}

// Field returns the expression that reads one field of a schema.
func Field(schema record.Schema, index int) *Expr {
	return newExpr(slot(index, schema[index].Type), []int{index}, schema[index].Name)
}

func newExpr(root *node, fields []int, text string) *Expr {
	e := &Expr{Type: root.typ, Eval: root.eval, Fields: fields, Text: text, root: root}
	if e.Type == durationType {
		e.Type = intType
	}
	return e
}

// Field reports whether the expression only copies a value of the row, and which.
func (e *Expr) Field() (index int, ok bool) { return e.root.slot, e.root.isSlot }

// Constant reports whether the expression reads nothing of the row, and its value.
func (e *Expr) Constant() (record.Value, bool) { return e.root.value, e.root.isConstant }

// As returns the expression with results of the wanted type. Nil becomes
// anything, an int any number, a decimal a double or another decimal (rounded,
// and failing if it does not fit), and json what it holds. An error is an *Error.
func (e *Expr) As(want record.Type) (*Expr, error) {
	if e.Type == want {
		return e, nil
	}
	converted, err := convert(retyped(e.root, e.Type), want)
	if err == nil && e.root.isConstant {
		converted, err = fold(converted)
	}
	if err != nil {
		return nil, &Error{Message: fmt.Sprintf("%s: %v", quote(e.Text), err)}
	}
	return newExpr(converted, e.Fields, e.Text), nil
}

// Lenient returns an evaluator that gives null for a failure, and counts it.
func (e *Expr) Lenient(failures *int64) func(record.Row) record.Value {
	if index, ok := e.Field(); ok {
		return func(row record.Row) record.Value { return row[index] }
	}
	eval := e.Eval
	return func(row record.Row) record.Value {
		v, err := eval(row)
		if err != nil {
			*failures++
		}
		return v
	}
}

// Condition is Lenient for a bool, and reports whether that is true.
func (e *Expr) Condition(failures *int64) func(record.Row) bool {
	if e.root.holds != nil {
		return e.root.holds
	}
	eval := e.Lenient(failures)
	return func(row record.Row) bool { return eval(row).Bool() }
}
