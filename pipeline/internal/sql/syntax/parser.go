package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mullion/mullion/config"
)

// The limits of a script, beside config.MaxFileSize.
const (
	// MaxDepth bounds how deep parentheses, subqueries, calls and types nest.
	MaxDepth = 100
	// MaxTerms bounds the operands and operators of one expression.
	MaxTerms = 10_000
	// maxErrors is the number of syntax errors after which the rest of the file is left unread.
	maxErrors = 100
)

// reserved are the words that need backticks to be names. Flink reserves all of them, and many more.
var reserved = strings.Fields(`
	ALL AND AS BETWEEN CASE CAST CONSTRAINT CREATE CROSS DISTINCT DROP ELSE END ESCAPE EXCEPT EXISTS FALSE FETCH FOR
	FROM FULL GROUP HAVING IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT MATCH_RECOGNIZE
	MINUS NATURAL NOT NULL OFFSET ON OR ORDER OUTER OVER PARTITION PRIMARY QUALIFY RIGHT SELECT SET SIMILAR TABLE
	TABLESAMPLE THEN TRUE UNION UNIQUE UNKNOWN USING VALUES WHEN WHERE WINDOW WITH`)

// Parse reads a script. A statement with a syntax error is listed as *Broken, and those after it are still read.
func Parse(fileName string, data []byte) ([]Statement, config.Errors) {
	p := &parser{file: fileName}
	text, readable := p.decode(data)
	if !readable {
		return nil, p.errors
	}
	p.tokens = tokenize(text)
	return p.script(), p.errors
}

type parser struct {
	file   string
	tokens []token
	// next is the index of the first token that is not consumed.
	next   int
	errors config.Errors

	current progress
}

// progress is what the parser knows of the statement that it is in.
type progress struct {
	depth, terms int
	// defines is the table or view that is being created.
	defines Path
	// confidential is set among options. A misplaced quote there turns part of a password into tokens, so an error
	// does not repeat the token that it is about.
	confidential bool
}

// abandon is the panic that unwinds the parser to the end of the statement, as in go/parser.
type abandon struct{}

func (p *parser) decode(data []byte) (text string, readable bool) {
	at := At{Line: 1, Column: 1}
	if len(data) > config.MaxFileSize {
		p.report(at, "the file is larger than 1 MiB, the limit for a script")
		return "", false
	}
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		before, _, _ := strings.Cut(strings.ToValidUTF8(string(data), "\x00"), "\x00")
		at.Line += strings.Count(before, "\n")
		at.Column += utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])
		p.report(at, "this is not UTF-8 text; save the file as UTF-8")
		return "", false
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), true
}

func (p *parser) report(at At, format string, args ...any) {
	p.errors = append(p.errors, config.Error{File: p.file, Position: at.Pos(), Message: fmt.Sprintf(format, args...)})
}

func (p *parser) fail(at At, format string, args ...any) {
	p.report(at, format, args...)
	panic(abandon{})
}

// expected fails at the next token, which is not what the grammar wants.
func (p *parser) expected(what string) {
	switch t := p.peek(); {
	case p.current.confidential && t.kind != endOfFile:
		p.fail(t.At, "expected %s; an option is written 'key' = 'value', with '' for a quote inside it", what)
	case t.kind == illegal:
		p.fail(t.At, "%s", t.text)
	default:
		p.fail(t.At, "expected %s, not %s", what, t.describe())
	}
}

func (t token) describe() string {
	switch t.kind {
	case endOfFile:
		return "the end of the file"
	case stringLiteral, binaryLiteral:
		return "a string"
	default:
		return fmt.Sprintf("%.80q", t.text)
	}
}

func (p *parser) peek() token { return p.peekAt(0) }

func (p *parser) peekAt(ahead int) token { return p.tokens[min(p.next+ahead, len(p.tokens)-1)] }

func (p *parser) advance() token {
	t := p.peek()
	if t.kind != endOfFile {
		p.next++
	}
	return t
}

// sees reports whether these keywords or symbols come next, in this order.
func (p *parser) sees(keywords ...string) bool {
	for i, keyword := range keywords {
		if p.peekAt(i).keyword != keyword {
			return false
		}
	}
	return true
}

func (p *parser) seesAny(keywords ...string) bool { return slices.Contains(keywords, p.peek().keyword) }

// accept consumes the keywords if they all come next.
func (p *parser) accept(keywords ...string) bool {
	if !p.sees(keywords...) {
		return false
	}
	p.next += len(keywords)
	return true
}

func (p *parser) expect(keywords ...string) {
	for _, keyword := range keywords {
		if !p.accept(keyword) {
			p.expected(fmt.Sprintf("%q", keyword))
		}
	}
}

// nest counts one level of recursion, until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	p.current.depth++
	if p.current.depth > MaxDepth {
		p.fail(p.peek().At, "this is nested more than %d levels deep, the limit", MaxDepth)
	}
	return func() { p.current.depth-- }
}

func (t token) isName() bool {
	return t.kind == quotedWord || t.kind == word && !slices.Contains(reserved, t.keyword)
}

func (p *parser) ident(what string) Ident {
	t := p.peek()
	if t.kind == word && !t.isName() {
		p.fail(t.At, "expected %s, not the reserved word %s; as a name it needs backticks: `%s`", what, t.keyword, t.text)
	}
	if !t.isName() {
		p.expected(what)
	}
	p.advance()
	return Ident{At: t.At, Name: t.text}
}

func (p *parser) path(what string) Path {
	path := Path{p.ident(what)}
	for p.accept(".") {
		path = append(path, p.ident(what))
	}
	return path
}

func (p *parser) text(what string) Text {
	if p.peek().kind != stringLiteral {
		p.expected(what)
	}
	t := p.advance()
	return Text{At: t.At, Text: t.text}
}

// separated reads one or more items with commas between them.
func separated[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// endList consumes the symbol that ends a list. Anything else there is most often a missing comma.
func (p *parser) endList(closing string) {
	if !p.accept(closing) {
		p.expected(fmt.Sprintf(`"," or %q`, closing))
	}
}

// columnList reads (a, b, c).
func (p *parser) columnList() []Ident {
	p.expect("(")
	names := separated(p, func() Ident { return p.ident("the name of a column") })
	p.endList(")")
	return names
}

// skipParentheses passes over "(", its ")" and all between them.
func (p *parser) skipParentheses() {
	p.expect("(")
	p.skipToClosing()
	p.expect(")")
}

// skipToClosing passes over the rest of the enclosing parentheses or, outside any, of the statement.
func (p *parser) skipToClosing() {
	for open := 0; p.peek().kind != endOfFile && !p.sees(";"); p.advance() {
		switch {
		case p.sees("("):
			open++
		case p.sees(")") && open == 0:
			return
		case p.sees(")"):
			open--
		}
	}
}

// unsupportedRest names the construct that starts here, and passes over the rest of its query or statement.
func (p *parser) unsupportedRest(what string) *Unsupported {
	node := &Unsupported{At: p.peek().At, What: what}
	p.skipToClosing()
	return node
}
