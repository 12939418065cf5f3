package runtime

import (
	"errors"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/statestore"
)

func TestPebbleLagsByFewSecondsAndFewRecords(t *testing.T) {
	for _, c := range []struct {
		records int
		after   time.Duration
		written bool
	}{
		{1, 0, false},
		{1, persistInterval, true},
		{persistRecords - 1, persistInterval - 1, false},
		{persistRecords, 0, true},
	} {
		db, err := statestore.Open("", statestore.Options{Memory: 8 << 20, FS: vfs.NewMem()})
		kafkatest.Must(t, err)
		store, err := db.Store(0)
		kafkatest.Must(t, err)
		changeset, err := store.Freeze()
		kafkatest.Must(t, err)
		store.Commit(changeset, []byte{1})

		lagging := &taskState{store: store, unpersisted: c.records}
		kafkatest.Must(t, lagging.persistIfDue(lagging.persistedAt.Add(c.after)))
		position, err := db.Position(0)
		if written := position != nil; written != c.written {
			t.Errorf("after %d records and %s, Pebble was written: %t", c.records, c.after, written)
		}
		kafkatest.Must(t, errors.Join(err, store.Close(), db.Close()))
	}
}
