package json

import (
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/mullion/mullion/record"
)

// A Canonicalizer gives all spellings of a JSON key one text: no spaces, the
// members in order of their names, and one choice of escapes. Rows are stored
// under that text, so it must not change.
type Canonicalizer struct {
	buffer    []byte
	unescaped []byte
	members   []rawMember
	decoder   jx.Decoder
}

type rawMember struct{ name, raw string }

// Text takes a valid value. The result is valid until the next call.
func (c *Canonicalizer) Text(raw string) string {
	c.buffer = c.buffer[:0]
	c.append(raw)
	return asString(c.buffer)
}

func (c *Canonicalizer) append(raw string) {
	switch {
	case raw[0] == '{':
		c.appendObject(raw)
	case raw[0] == '"' && strings.IndexByte(raw, '\\') >= 0:
		c.decoder.ResetBytes(asBytes(raw))
		c.unescaped, _ = c.decoder.StrAppend(c.unescaped[:0]) // it is valid
		c.buffer = record.String(asString(c.unescaped)).AppendJSON(c.buffer)
	default:
		c.buffer = AppendCompact(c.buffer, raw)
	}
}

func (c *Canonicalizer) appendObject(raw string) {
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
		c.buffer = append(record.String(m.name).AppendJSON(c.buffer), ':')
		c.append(m.raw)
	}
	c.buffer = append(c.buffer, '}')
	c.members = c.members[:start]
}
