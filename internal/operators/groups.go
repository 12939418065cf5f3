package operators

import (
	"fmt"
	"strings"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// The collections of a step's region.
const (
	groupsTag byte = iota + 1
	expiriesTag
)

// keyed is what the operators have in common: groups, named by keys, that may expire.
//
// A group has one timer, set when it is born. A row that prolongs its life only
// raises the time in its cell; the timer then wakes early and is set again. So
// a busy group writes a timer once per ttl, not once per row.
type keyed struct {
	Grouping
	operator.Env
	expiries *statestore.Timers
	key      []byte
	out      record.Change
}

func newKeyed(g Grouping, env operator.Env) keyed {
	return keyed{Grouping: g, Env: env, expiries: statestore.NewTimers(env.Region, expiriesTag)}
}

// keyOf returns the key of a row's group, which is valid until the next call.
func (k *keyed) keyOf(row record.Row) []byte {
	k.key = record.AppendFields(k.key[:0], row, k.Key)
	return k.key
}

// parts reports whether c is an update from one group to another.
func (k *keyed) parts(c *record.Change) bool {
	return c.Old != nil && c.New != nil && !c.Old.EqualAt(c.New, k.Key)
}

// receiveParted passes the halves of such an update to an operator, one by one.
func receiveParted(o operator.Operator, c *record.Change, half *record.Change) error {
	deletion, insertion := c.Split()
	*half = deletion
	if err := o.Receive(half); err != nil {
		return err
	}
	*half = insertion
	return o.Receive(half)
}

// eitherRow returns a row of c, for its key.
func eitherRow(c *record.Change) record.Row {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// prolong notes a row's event time in latest, the highest of its group.
func (k *keyed) prolong(key []byte, latest *int64, born bool, time int64) {
	switch {
	case k.TTL == 0:
	case born:
		*latest = time
		k.expiries.Add(time+k.TTL, key)
	default:
		*latest = max(*latest, time)
	}
}

// An expirer is an operator whose groups have timers.
type expirer interface {
	// deadline returns when the group expires, if it exists.
	deadline(key []byte) (int64, bool)
	expire(key []byte) error
}

// advanceTTL expires groups, unless the watermark is that of a flush.
func (k *keyed) advanceTTL(watermark int64, groups expirer) error {
	if watermark == record.EndOfTime {
		return nil
	}
	k.Watermark = watermark
	if k.TTL == 0 {
		return nil
	}
	return k.fire(groups)
}

// fire expires the groups that the watermark has reached, in time order.
func (k *keyed) fire(groups expirer) error {
	for {
		time, key, due := k.expiries.Pop(k.Watermark)
		if !due {
			return nil
		}
		switch deadline, exists := groups.deadline(key); {
		case exists && deadline > time:
			k.expiries.Add(deadline, key)
		case exists:
			if err := groups.expire(key); err != nil {
				return err
			}
		}
		if err := k.Host.Yield(); err != nil {
			return err
		}
	}
}

// emitUpdating emits a change of a result that has no event time of its own.
// It gets the earliest that is not behind the watermark.
func (k *keyed) emitUpdating(before, after record.Row) error {
	time := min(max(k.Watermark, record.MinTimestamp), record.MaxTimestamp-1) + 1
	k.out = record.Change{Old: before, New: after, OldTime: time, NewTime: time}
	return k.Host.Emit(&k.out)
}

// inGroup adds the group's key to an error.
func (k *keyed) inGroup(key []byte, err error) error {
	if len(k.Key) == 0 {
		return err
	}
	r := record.NewReader(key)
	terms := make([]string, len(k.Key))
	for i, field := range k.Key {
		v := r.Value()
		text := v.String()
		if v.Kind() == record.KindString || v.Kind() == record.KindJSON {
			text = format.Quote(text)
		}
		terms[i] = k.Input[field].Name + "=" + text
	}
	return fmt.Errorf("key %s: %w", strings.Join(terms, ", "), err)
}

// appendStored appends the values of a stored row to dst. They point into stored.
func appendStored(dst record.Row, stored []byte) record.Row {
	for r := record.NewReader(stored); r.More(); {
		dst = append(dst, r.Value())
	}
	return dst
}
