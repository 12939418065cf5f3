package exprlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
	"github.com/expr-lang/expr/parser/utils"
)

// sqlHints translate what users of SQL write, by its lower case.
var sqlHints = map[string]string{
	"=":         "write == to compare",
	"and":       "write && or a lower-case and",
	"or":        "write || or a lower-case or",
	"not":       "write ! or a lower-case not",
	"in":        "write a lower-case in, with the list in square brackets: x in [1, 2]",
	"&":         "write && for and, or bitand(a, b)",
	"null":      "write nil for null: x == nil tests for it, and x ?? y replaces it",
	"is":        "write x == nil or x != nil to test for null",
	"like":      "use contains, startsWith, endsWith or matches",
	"between":   "write low <= x <= high",
	"case":      "write condition ? a : b",
	"distinct":  "write count_distinct(x)",
	"cast":      "use int(x), float(x), decimal(x, p, s), string(x) or date(x)",
	"double":    "use float(x)",
	"coalesce":  "write x ?? y",
	"ifnull":    "write x ?? y",
	"length":    "use len(x)",
	"substr":    "write text[from:to]",
	"substring": "write text[from:to]",
	"pow":       "write x ** y",
	"power":     "write x ** y",
	"sqrt":      "write x ** 0.5",
	"mod":       "write x % y",
}

// Parses reports whether source has the syntax of an expression.
func Parses(source string) bool {
	_, err := parse(source)
	return err == nil
}

func parse(source string) (ast.Node, error) {
	switch {
	case len(source) > maxSource:
		return nil, &Error{Message: fmt.Sprintf("the expression is longer than %d KiB", maxSource>>10)}
	case !utf8.ValidString(source):
		return nil, &Error{Message: "the expression is not valid UTF-8"}
	}
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return nil, syntaxError(err, nil)
	}
	if len(tokens) == 1 {
		return nil, &Error{Message: "the expression is empty"}
	}
	config := conf.CreateNew()
	config.MaxNodes = 0 // the compiler counts them, and maxSource bounds the parser
	tree, err := parser.ParseWithConfig(admitEmptyCalls(source, tokens), config)
	if err != nil {
		return nil, syntaxError(err, tokens)
	}
	return tree.Node, nil
}

// admitEmptyCalls respells count(), count(*) and sum() in place, in upper case
// and without the star. The parser would take them for its own functions over
// arrays, which need an argument; overriding those would lose count(xs, # > 0).
func admitEmptyCalls(source string, tokens []lexer.Token) string {
	text := []rune(source)
	is := func(i int, kind lexer.Kind, value string) bool { return i < len(tokens) && tokens[i].Is(kind, value) }
	for i, token := range tokens {
		name := strings.ToUpper(token.Value)
		if token.Kind != lexer.Identifier || name != "COUNT" && name != "SUM" || !is(i+1, lexer.Bracket, "(") {
			continue
		}
		starred := name == "COUNT" && is(i+2, lexer.Operator, "*") && is(i+3, lexer.Bracket, ")")
		if starred {
			text[tokens[i+2].From] = ' '
		}
		if starred || is(i+2, lexer.Bracket, ")") {
			copy(text[token.From:], []rune(name))
		}
	}
	return string(text)
}

func syntaxError(err error, tokens []lexer.Token) error {
	var cause *file.Error
	if !errors.As(err, &cause) {
		return &Error{Message: err.Error()}
	}
	message := strings.TrimPrefix(cause.Message, "compilation failed: ")
	refusal := &Error{Offset: cause.From, Message: fmt.Sprintf("%.200s", message)}
	at := slices.IndexFunc(tokens, func(t lexer.Token) bool { return t.From == cause.From })
	switch {
	case strings.Contains(cause.Message, "invalid char escape"):
		refusal.Message = "unknown escape in a string; double the backslash, or put the string in `backticks`"
	case cause.Message == "unexpected token EOF":
		refusal.Message = "the expression ends too soon"
	case at >= 0 && strings.HasPrefix(cause.Message, "unexpected token"):
		refusal.Message = "unexpected " + quote(tokens[at].Value)
		if hint := syntaxHint(tokens, at); hint != "" {
			refusal.Message += "; " + hint
		}
	}
	return refusal
}

// syntaxHint explains an unexpected token by itself or by the one before it.
func syntaxHint(tokens []lexer.Token, at int) string {
	token := tokens[at]
	var previous lexer.Token
	if at > 0 {
		previous = tokens[at-1]
	}
	switch {
	case previous.Is(lexer.Operator, "<") && token.Is(lexer.Operator, ">"):
		return "write != for not equal"
	case token.Is(lexer.Operator, ",") && at > 2 && tokens[at-3].Is(lexer.Operator, "in"):
		return "a list takes square brackets: x in [1, 2]"
	case token.Is(lexer.Operator, "#"):
		return "# is the element in a predicate, as in any(tags, # == \"a\")"
	case token.Is(lexer.Operator, "if", "let"):
		return "put parentheses around it"
	case token.Kind == lexer.Operator && utils.IsValidIdentifier(token.Value):
		return fmt.Sprintf("it is an operator, written between its operands; a field of that name is $env[%q]", token.Value)
	}
	for _, t := range []lexer.Token{token, previous} {
		hint := sqlHints[strings.ToLower(t.Value)]
		if hint != "" && (t.Kind == lexer.Identifier || t == token && t.Kind == lexer.Operator) {
			return hint
		}
	}
	return ""
}
