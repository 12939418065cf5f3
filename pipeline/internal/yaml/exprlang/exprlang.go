// Package exprlang is the expression language of pipeline files. It parses a
// source, resolves its names and overloads, checks its types, and gives a tree
// of package expr.
//
// The syntax is that of expr-lang/expr, whose parser it uses. Null is SQL's.
package exprlang

import (
	"fmt"

	"github.com/mullion/mullion/internal/expr"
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

// An Expr is a checked expression.
type Expr struct {
	// Tree computes the expression. Its columns are positions in the row that Env describes.
	Tree *expr.Node
	// Type is the type of the result. Its kind is KindNull for a bare nil.
	Type record.Type
	// Fields are the positions in Env.Fields that the source names, ascending.
	Fields []int
	// Text is the source without regard to spacing, comments, quoting and spare
	// parentheses. Stored fingerprints hold it, so its form must not change.
	Text string

	root *term
}

// An Error is the reason that an expression is refused, with any hint.
type Error struct {
	// Offset counts the characters of the source before the fault.
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Compile checks an expression, and builds its tree. An error is an *Error.
func Compile(source string, env Env) (*Expr, error) {
	syntax, err := parse(source)
	if err != nil {
		return nil, err
	}
	return newCompiler(env, []rune(source), new(int)).expression(syntax, scope{})
}

// Field returns the expression that reads one field of a schema.
func Field(schema record.Schema, index int) *Expr {
	return newExpr(column(index, schema[index].Type), []int{index}, schema[index].Name)
}

func newExpr(root *term, fields []int, text string) *Expr {
	return &Expr{Tree: root.tree, Type: root.typ, Fields: fields, Text: text, root: root}
}

// Field reports whether the expression only copies a value of the row, and which.
func (e *Expr) Field() (index int, ok bool) { return e.Tree.Column() }

// Constant reports whether the expression reads nothing of the row, and its value.
func (e *Expr) Constant() (record.Value, bool) { return e.Tree.Constant() }

// As returns the expression with results of the wanted type. Nil becomes
// anything, an int any number, a decimal a double or another decimal (rounded,
// and failing if it does not fit), json what it holds, an array, a map or a row
// json, and an array another whose elements it can so convert. An error is an *Error.
//
// A caller that takes any json asks for Type.Plain.
func (e *Expr) As(want record.Type) (*Expr, error) {
	if e.Type == want {
		return e, nil
	}
	converted, err := convert(e.root, want)
	if err != nil {
		return nil, &Error{Message: fmt.Sprintf("%s: %v", quote(e.Text), err)}
	}
	return newExpr(converted, e.Fields, e.Text), nil
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }
