package keyed

import (
	"cmp"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// CheckGroupKey returns an error if a group's key is too long for the store.
//
// Format version 1 took such keys. An operator goes on with a group that it still holds from then, since its
// result would otherwise stay wrong for ever, and rejects the key's rows once the group is gone.
func CheckGroupKey(key []byte) error { return statestore.CheckKey("the group's key", len(key)) }

// Reject hands the halves of c that have an error to the host, and passes the other half, if any, back to the
// operator. At least one of the errors is not nil.
//
// The result is then that of an input which never had the bad rows. Rejecting all of an update from a good row
// to a bad one would keep the good row in the result for ever, since no other retraction of it will come.
func (b *Base) Reject(o operator.Operator, c *record.Change, ofOld, ofNew error) error {
	if c.Old != nil && c.New != nil && (ofOld == nil || ofNew == nil) {
		return b.ReceiveHalves(o, c)
	}
	return b.Host.Reject(c, cmp.Or(ofOld, ofNew))
}
