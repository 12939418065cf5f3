package statestore

import (
	"errors"
	"fmt"
)

// MaxKeyBytes is the limit for a group's key, an ordering key or the key of a MapView, in its stored form.
// An operator rejects a row that would need a longer one, before it changes any state.
const MaxKeyBytes = 4 << 20

// maxChangelogKey adds room for what the operators and the store put around such a key: a window's bounds, a
// scope, a view's name, a part's number. With a value of partSize, a record stays well within the 8 MiB that a
// changelog topic takes.
const maxChangelogKey = MaxKeyBytes + 64<<10

// ErrKeyTooLong is the cause when a key is over MaxKeyBytes.
var ErrKeyTooLong = errors.New("state takes keys of at most 4 MiB")

// CheckKey returns an error if a key of that many bytes is too long. What names the key, as in "the group's key".
func CheckKey(what string, size int) error {
	if size > MaxKeyBytes {
		return keyTooLong(what, size)
	}
	return nil
}

func keyTooLong(what string, size int) error {
	return fmt.Errorf("%s has %d bytes, and %w", what, size, ErrKeyTooLong)
}

// MaxArrivalBytes is the most that an arrival number adds to a key.
const MaxArrivalBytes = 9
