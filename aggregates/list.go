package aggregates

import "github.com/mullion/mullion/record"

// list is listagg and array_agg. Its state is a sequence, which only the result reads whole.
type list struct{ sequence }

func (a *list) accumulate(c *boundCall)              { a.add(c, c.args[:1]) }
func (a *list) retract(c *boundCall)                 { a.remove(c, c.args[:1]) }
func (a *list) merge(c *boundCall, from accumulator) { a.addMerged(c, &from.(*list).sequence) }

func (a *list) result(c *boundCall) record.Value {
	text := c.buffer[:0]
	empty := true
	for _, stored := range a.positions(c, c.group).from(nil) {
		if !empty {
			text = append(text, c.separator...)
		}
		empty = false
		if c.array {
			text = c.input.AppendJSON(text, storedValue(stored))
		} else {
			text = c.input.AppendText(text, storedValue(stored))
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
