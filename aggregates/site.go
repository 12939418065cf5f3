package aggregates

import (
	"unsafe"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A site is one call in one Set: all that an accumulator needs besides its own
// state, so that groups need not each hold it.
type site struct {
	Function
	*shared
	call   Call
	index  int
	offset uintptr
	args   record.Row
	// kind is a nil pointer of the accumulator's type.
	kind accumulator
	// chooser is the earlier site that has the same Where, if any. That leaves its answer in chosen.
	chooser *site
	chosen  bool
}

// shared is what the sites of a Set have in common.
type shared struct {
	region     statestore.Region
	onOverflow func()

	// group is being worked on; in a merge, it takes in merged.
	group, merged *Group
	arrival       uint64
	crowded       bool
	err           error

	buffer, keyBuffer, valueBuffer []byte
	math                           workspace
}

// in returns the call's accumulator in g.
func (c *site) in(g *Group) accumulator { return c.at(unsafe.Add(g.block, c.offset)) }

// load computes the arguments, and reports whether the function takes the row.
func (c *site) load(row record.Row) bool {
	if c.chooser != nil {
		if !c.chooser.chosen {
			return false
		}
	} else if c.call.Where != nil {
		c.chosen = c.call.Where(row)
		if !c.chosen {
			return false
		}
	}
	for i, arg := range c.call.Args {
		c.args[i] = arg(row)
		// Built-in functions skip a row with a null argument.
		if c.args[i].IsNull() && c.user == nil {
			return false
		}
	}
	return true
}

func (c *site) scopeOf(g *Group) statestore.Scope { return c.region.Scope(&g.scope).Sub(c.index) }

// overflow counts a result that does not fit its type, and returns null.
func (s *shared) overflow() record.Value {
	if s.onOverflow != nil {
		s.onOverflow()
	}
	return record.Value{}
}

func (s *shared) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}
