package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/expr/exprlang"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/suggest"
	"github.com/mullion/mullion/record"
)

// Load reads and checks a pipeline file. Its error is a config.Errors with every
// mistake, up to a hundred.
func Load(fileName string, data []byte, fns Functions) (*Plan, error) {
	description, mistakes := config.Parse(fileName, data)
	if description == nil {
		return nil, mistakes
	}
	b := &builder{
		plan:   &Plan{Config: description, OnBadRecord: description.Errors.OnBadRecord},
		fns:    fns,
		errors: mistakes,
	}
	b.aggregateNames = fns.aggregateNames()
	end := b.steps(b.source(&description.Source))
	b.sinks(end)
	b.plan.cutStages()
	b.chooseErrorTopics()
	b.checkTopics()
	if len(b.errors) == 0 {
		return b.plan, nil
	}
	mistakes = b.errors.Sorted()
	if b.exhausted() {
		mistakes = mistakes[:min(len(mistakes), maxErrors)]
		last := mistakes[len(mistakes)-1]
		last.Message = "too many errors; fix these to see the rest"
		mistakes = append(mistakes, last)
	}
	return nil, mistakes
}

// A builder goes on after an error, and reports nothing that only follows from
// it. So it refuses only on what it knows: a field whose definition failed has
// the kind KindNull, which passes every check, and a step that cannot be made
// out leaves an opaque stream.
type builder struct {
	plan           *Plan
	fns            Functions
	aggregateNames []string
	errors         config.Errors
	// ids are the results of the stateful steps so far, for the from of a sink.
	ids []namedResult
	// idsInDoubt is set once a step could not be made out, since it may have had any id.
	idsInDoubt bool
}

// maxErrors ends the checking of a file that is wrong throughout, where the
// search for spellings could take minutes.
const maxErrors = 100

func (b *builder) exhausted() bool { return len(b.errors) >= maxErrors }

func (b *builder) refuse(pos config.Position, path, format string, args ...any) {
	b.errors = append(b.errors, config.Error{
		File: b.plan.Config.File, Position: pos, Message: path + ": " + fmt.Sprintf(format, args...),
	})
}

// ignore warns of a key that changes no result.
func (b *builder) ignore(s *config.Section, path, key, format string, args ...any) {
	if s.Has(key) {
		b.plan.Warnings = append(b.plan.Warnings, config.Error{
			File: b.plan.Config.File, Position: s.KeyAt(key), Message: path + "." + key + ": has no effect " + fmt.Sprintf(format, args...),
		})
	}
}

// refuseUnknown reports a name that is not among the known ones, and returns the one that was meant, if any.
func (b *builder) refuseUnknown(name config.Name, path, noun string, known []string) (meant string) {
	problem := fmt.Sprintf("unknown %s %s", noun, format.Quote(name.Text))
	if !b.exhausted() {
		meant, _ = suggest.Nearest(name.Text, known)
	}
	switch {
	case meant != "":
		b.refuse(name.Pos, path, "%s; did you mean %q?", problem, meant)
	case len(known) == 0:
		b.refuse(name.Pos, path, "%s; there is none to choose from", problem)
	default:
		b.refuse(name.Pos, path, "%s; choose from %s", problem, brief(known))
	}
	return meant
}

// refuseSpec places the errors of a format's spec.
func (b *builder) refuseSpec(err error, place func(*format.SpecError) (config.Position, string)) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			b.refuseSpec(each, place)
		}
		return
	}
	spec, ok := errors.AsType[*format.SpecError](err)
	if !ok {
		spec = &format.SpecError{Message: err.Error()}
	}
	pos, path := place(spec)
	b.refuse(pos, path, "%s", spec.Message)
}

// fields looks up a list of names, and reports false if it or any of them was
// refused. In place of an unknown one it returns the field that was probably meant.
func (b *builder) fields(in *stream, names []config.Name, path string) (found record.Schema, ok bool) {
	ok = !in.opaque
	listed := map[string]bool{}
	for _, name := range names {
		field := record.Field{Name: name.Text}
		switch i := in.schema.Index(name.Text); {
		case name.Text == "":
			ok = false
			continue
		case listed[name.Text]:
			b.refuse(name.Pos, path, "%s is listed twice; remove one", format.Quote(name.Text))
			continue
		case i >= 0:
			field = in.schema[i]
		case !in.opaque:
			ok = false
			if meant := b.refuseUnknown(name, path, "field", in.schema.Names()); meant != "" {
				field = in.schema[in.schema.Index(meant)]
			}
		}
		if listed[name.Text] = true; found.Index(field.Name) < 0 {
			found = append(found, field)
		}
	}
	return found, ok
}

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

// compileAs compiles an expression over the stream's rows that must have a given type.
func (b *builder) compileAs(in *stream, source config.Expr, want record.Kind, path string) *exprlang.Expr {
	return b.convert(b.compile(in, source, exprlang.Env{Fields: in.schema}, path), source, record.Type{Kind: want}, path)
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

// typeOf returns the type of the field that an expression defines.
func (b *builder) typeOf(compiled *exprlang.Expr, source config.Expr, path string) record.Type {
	if compiled == nil {
		return record.Type{}
	}
	if compiled.Type.Kind == record.KindNull && !b.followsError(compiled) {
		b.refuse(source.Pos, path, `this is always nil, which has no type; write int(nil), float(nil), string(nil), decimal(nil, 12, 2) or from_millis(nil)`)
	}
	return compiled.Type
}

// followsError reports whether an expression may lack a type only because it reads a field that was refused.
func (b *builder) followsError(e *exprlang.Expr) bool {
	return e.Type.Kind == record.KindNull && e.Text != "nil" && len(b.errors) > 0
}

func (b *builder) note(pos config.Position, format string, args ...any) {
	note := fmt.Sprintf("line %d: %s", pos.Line, fmt.Sprintf(format, args...))
	if !slices.Contains(b.plan.notes, note) {
		b.plan.notes = append(b.plan.notes, note)
	}
}

// list spells names as the file would.
func list(names []string) string { return "[" + strings.Join(names, ", ") + "]" }

// brief lists the first few names.
func brief(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
