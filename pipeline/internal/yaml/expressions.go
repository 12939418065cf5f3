package yaml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/yaml/exprlang"
	"github.com/mullion/mullion/record"
)

// compile returns nil if the expression is absent or refused, or if nothing can be known about it.
func (b *builder) compile(in *stream, source config.Expr, env exprlang.Env, path string) *exprlang.Expr {
	if source.Text == "" || in.opaque || b.exhausted() {
		return nil
	}
	env.Aggregates = b.aggregateNames
	compiled, err := exprlang.Compile(source.Text, env)
	if err != nil {
		b.refuseExpr(source, path, err)
		return nil
	}
	return compiled
}

// condition compiles a bool over the stream's rows.
func (b *builder) condition(in *stream, source config.Expr, path string) logical.Expr {
	compiled := b.compile(in, source, exprlang.Env{Fields: in.Schema}, path)
	return tree(b.convert(compiled, source, record.Type{Kind: record.KindBool}, path))
}

// tree returns the zero Expr for nil.
func tree(compiled *exprlang.Expr) logical.Expr {
	if compiled == nil {
		return logical.Expr{}
	}
	return logical.Expr{Node: compiled.Tree, Text: compiled.Text}
}

func (b *builder) convert(compiled *exprlang.Expr, source config.Expr, want record.Type, path string) *exprlang.Expr {
	if compiled == nil || want.Kind == record.KindNull {
		return nil
	}
	converted, err := compiled.As(want)
	if err != nil {
		b.refuse(source.Pos, path, "%v", err)
		return nil
	}
	return converted
}

func (b *builder) refuseExpr(source config.Expr, path string, err error) {
	offset := 0
	if located, ok := errors.AsType[*exprlang.Error](err); ok {
		offset = located.Offset
	}
	// Text that is taken for an expression does not parse, or names no field.
	mayBeText := strings.HasPrefix(err.Error(), "unknown field") || !exprlang.Parses(source.Text)
	hint := ""
	if source.Quoted && mayBeText && !strings.ContainsAny(source.Text, `()"'<>=&|!?*+`) {
		hint = fmt.Sprintf(" (YAML removes the outer quotes: for a string, write %s)", source.AsLiteral())
	}
	b.refuse(source.At(offset), path, "%v%s", err, hint)
}

// fieldValue returns the expression that defines a field, which must have a type.
func (b *builder) fieldValue(compiled *exprlang.Expr, source config.Expr, path string) logical.Expr {
	if compiled != nil && compiled.Type.Kind == record.KindNull && !b.followsError(compiled) {
		b.refuse(source.Pos, path, `this is always nil, which has no type; write int(nil), float(nil), string(nil), decimal(nil, 12, 2) or from_millis(nil)`)
	}
	return tree(compiled)
}

// followsError reports whether an expression may lack a type only because it reads a field that was refused.
func (b *builder) followsError(e *exprlang.Expr) bool {
	return e.Type.Kind == record.KindNull && e.Text != "nil" && len(b.errors) > 0
}
