package expr

import (
	"errors"

	"github.com/mullion/mullion/record"
)

func compileSource(source string, env Env) (*Expr, error) {
	if i := env.Fields.Index(source); i >= 0 {
		return Field(env.Fields, i), nil
	}
	return nil, &Error{Message: "only plain fields are built yet"}
}

func convert(*node, record.Type) (*node, error) { return nil, errors.New("conversions are not built yet") }
