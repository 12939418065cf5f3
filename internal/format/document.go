package format

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
)

const (
	byteOrderMark = "\xEF\xBB\xBF"
	jsonSpace     = " \t\r\n"
)

// A document is a tree of the paths that are wanted from a JSON text. One pass
// validates the text and leaves each node pointing at its value, and only then
// are the values converted. So the order of keys does not matter, and of
// duplicate keys the last counts.
type document struct {
	root node
	// text is what was last parsed.
	text    string
	decoder jx.Decoder
}

type node struct {
	// raw is the value as it was written, or "" if it is absent. Of an object
	// that is wanted only for its members, it holds just the opening brace.
	raw      string
	key      string
	children []*node
	// lengths has a bit for the length of each child's key, which turns most other keys away.
	lengths uint64
	// byKey replaces the search of children once they are many.
	byKey map[string]*node
	whole bool
	// members reads an object for a second time, if it is also wanted whole.
	members jx.Decoder
}

// want returns the node at a path, and has its whole value kept.
func (n *node) want(keys ...string) *node {
	n = n.descend(keys...)
	n.whole = true
	return n
}

// descend returns the node at a path, adding those that are missing.
func (n *node) descend(keys ...string) *node {
	const searched = 8
	for _, key := range keys {
		child := n.find(key)
		if child == nil {
			child = &node{key: key}
			n.children = append(n.children, child)
			n.lengths |= 1 << (len(key) % 64)
			if len(n.children) > searched {
				n.index()
			}
		}
		n = child
	}
	return n
}

func (n *node) index() {
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	for _, child := range n.children[len(n.byKey):] {
		n.byKey[child.key] = child
	}
}

func (n *node) find(key string) *node {
	if n.lengths&(1<<(uint(len(key))%64)) == 0 {
		return nil
	}
	if n.byKey != nil {
		return n.byKey[key]
	}
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

func (n *node) isObject() bool { return n.raw != "" && n.raw[0] == '{' }

func (n *node) isNull() bool { return isNull(n.raw) }

// isNull reports whether a raw value is null or absent.
func isNull(raw string) bool { return raw == "" || raw[0] == 'n' }

func (n *node) forget() {
	n.raw = ""
	for _, child := range n.children {
		if child.raw = ""; child.children != nil {
			child.forget()
		}
	}
}

// read takes the value at which d stands, with no space before it.
func (n *node) read(d *jx.Decoder) error {
	if n.children != nil {
		if n.raw != "" {
			n.forget()
		}
		if !n.whole && d.Next() == jx.Object {
			n.raw = "{"
			return n.readMembers(d)
		}
	}
	raw, err := d.Raw()
	n.raw = asString(raw)
	if err != nil || n.children == nil || !n.isObject() {
		return err
	}
	n.members.ResetBytes(raw)
	return n.readMembers(&n.members)
}

func (n *node) readMembers(d *jx.Decoder) error {
	return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		child := n.find(asString(key))
		if child == nil {
			return d.Skip()
		}
		d.Next()
		return child.read(d)
	})
}

var (
	errEmpty    = errors.New("is empty")
	errCutShort = errors.New("is not JSON: it ends too soon")
	errTrailing = errors.New("is not JSON: there is more after the end of the first value")
	errTooDeep  = fmt.Errorf("nests deeper than %d levels", MaxDepth)
)

// parse reads a text that may nest to the given depth. An error reads on from "the value".
func (doc *document) parse(text string, depth int) error {
	text = strings.TrimPrefix(text, byteOrderMark)
	doc.text = text
	if err := checkUTF8(text); err != nil {
		return err
	}
	if len(text) > depth && nestsDeeper(text, depth) {
		return errTooDeep
	}
	d := &doc.decoder
	d.ResetBytes(asBytes(text))
	d.Next()
	if err := doc.root.read(d); err != nil {
		return syntaxError(text, err)
	}
	if d.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is the end of something that began
		return errTrailing
	}
	return nil
}

func checkUTF8(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	at := 0
	for {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("is not UTF-8: see byte %d, at %s", at, Quote(text[at:]))
		}
		at += size
	}
}

func nestsDeeper(text string, limit int) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= limit {
		return false
	}
	depth := 0
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return depth > limit
}

func syntaxError(text string, err error) error {
	switch {
	case strings.Trim(text, jsonSpace) == "":
		return errEmpty
	case text[0] == 0:
		return errors.New("is not JSON: it starts with a zero byte, as Avro and Protobuf from a schema registry do")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("is not JSON: %w, in %s", err, Quote(text))
}

// describe names the kind of a raw value.
func describe(raw string) string {
	switch {
	case isNull(raw):
		return "null"
	case raw[0] == '{':
		return "an object"
	case raw[0] == '[':
		return "an array"
	case raw[0] == '"':
		return "the string " + Quote(raw[1:len(raw)-1])
	default:
		return Quote(raw)
	}
}

// asString and asBytes share memory with their argument, which nobody changes meanwhile.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
