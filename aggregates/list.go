package aggregates

import "github.com/mullion/mullion/record"

// list is listagg and array_agg. Its state is a sequence, which only the result reads whole.
type list struct{ flat }

func (*list) accumulate(c *site)           { sequenceIn(c.scope()).add(c, c.args[:1]) }
func (*list) retract(c *site)              { sequenceIn(c.scope()).remove(c, c.args[:1]) }
func (*list) merge(c *site, _ accumulator) { sequenceIn(c.scope()).addMerged(c) }
func (*list) encode(dst []byte) []byte     { return dst }
func (*list) decode(*record.Reader) error  { return nil }

func (*list) result(c *site) record.Value {
	text, empty := c.buffer[:0], true
	for _, v := range sequenceIn(c.scope()).byPosition.All() {
		if !empty {
			text = append(text, c.separator...)
		}
		if empty = false; c.array {
			text = v.AppendJSON(text)
		} else {
			text = v.AppendText(text)
		}
	}
	// One huge list must not hold its memory for good, outside the state's budget.
	const largestKept = 1 << 16
	if cap(text) <= largestKept {
		c.buffer = text
	}
	switch {
	case empty:
		return record.Value{}
	case c.array:
		return record.JSON("[" + string(text) + "]")
	}
	return record.String(string(text))
}
