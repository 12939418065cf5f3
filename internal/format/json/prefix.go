package json

import (
	"unicode/utf8"

	"github.com/mullion/mullion/internal/format/document"
)

// maxPrefixes is how many members of an object are remembered.
const maxPrefixes = 256

// A prefix is the text before a member's value, such as `,"price":`. The records
// of a topic mostly spell their keys alike and in one order, and comparing a
// prefix with the last record's is much faster than parsing it.
type prefix struct {
	size int
	// minText is how many bytes isAt needs. It exceeds any text if the prefix could not be kept.
	minText int
	// head and tail are its first and last eight bytes, of which mask has those that it fills.
	head, tail, mask uint64
	tailAt           int
	// member is nil unless the value is wanted. nested is set if parts of it are.
	member *document.Node
	nested bool
	text   [55]byte
}

// isAt reports whether the text has the prefix at i, and goes on after it.
func (p *prefix) isAt(text []byte, i int) bool {
	return p.minText <= len(text)-i && ((wordAt(text, i)^p.head)|(wordAt(text, i+p.tailAt)^p.tail))&p.mask == 0 &&
		(p.size <= 16 || string(text[i:i+p.size]) == string(p.text[:p.size]))
}

// prefixes are those of the last object that a node held, in order.
type prefixes []prefix

func (p *Parser) prefixesOf(n *document.Node) *prefixes {
	if n.ParserSlot == 0 {
		p.prefixes = append(p.prefixes, new(prefixes))
		n.ParserSlot = len(p.prefixes)
	}
	return p.prefixes[n.ParserSlot-1]
}

// remember keeps the prefix of the member at an index, once it has been parsed.
func (ps *prefixes) remember(index int, text string, member *document.Node) {
	if index >= maxPrefixes {
		return
	}
	if index == len(*ps) {
		*ps = append(*ps, prefix{})
	}
	p := &(*ps)[index]
	if len(text) > len(p.text) || !utf8.ValidString(text) {
		p.minText = failed
		return
	}
	p.member = member
	p.nested = member != nil && member.Children != nil
	p.size = copy(p.text[:], text)
	p.minText = max(p.size+1, 8)
	p.tailAt = max(p.size-8, 0)
	p.mask = 1<<(8*min(p.size, 8)) - 1
	p.head = wordAt(p.text[:], 0)
	p.tail = wordAt(p.text[:], p.tailAt)
}
