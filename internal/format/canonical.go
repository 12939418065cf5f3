package format

import (
	"slices"
	"strings"

	"github.com/go-faster/jx"
)

// A canonicalizer gives all spellings of a JSON key one text: no spaces, the
// members in order of their names, and one choice of escapes. Tables are
// stored under that text, so it must not change.
type canonicalizer struct {
	buffer  []byte
	members []rawMember
	decoder jx.Decoder
}

type rawMember struct{ name, raw string }

// text takes a valid value. The result is valid until the next call.
func (c *canonicalizer) text(raw string, s *scratch) string {
	c.buffer = c.buffer[:0]
	c.append(raw, s)
	return asString(c.buffer)
}

func (c *canonicalizer) append(raw string, s *scratch) {
	switch raw[0] {
	case '{':
		c.appendObject(raw, s)
	case '"':
		c.buffer = append(c.buffer, s.canonicalString(raw)...)
	default:
		c.buffer = appendCompact(c.buffer, raw)
	}
}

func (c *canonicalizer) appendObject(raw string, s *scratch) {
	start := len(c.members)
	c.decoder.ResetBytes(asBytes(raw))
	_ = c.decoder.ObjBytes(func(d *jx.Decoder, name []byte) error {
		d.Next()
		value, err := d.Raw()
		c.members = append(c.members, rawMember{asString(name), asString(value)})
		return err
	})
	members := c.members[start:]
	slices.SortStableFunc(members, func(a, b rawMember) int { return strings.Compare(a.name, b.name) })
	c.buffer = append(c.buffer, '{')
	for i, m := range members {
		if i > 0 {
			c.buffer = append(c.buffer, ',')
		}
		c.buffer = append(appendString(c.buffer, m.name), ':')
		c.append(m.raw, s)
	}
	c.buffer = append(c.buffer, '}')
	c.members = c.members[:start]
}

// canonicalString returns a raw string with only the escapes that JSON requires.
func (s *scratch) canonicalString(raw string) string {
	if strings.IndexByte(raw, '\\') < 0 {
		return raw
	}
	text := s.text(raw)
	return s.keep(appendString(s.buffer, text))
}
