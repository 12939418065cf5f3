package statestore_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mullion/mullion/internal/testutil/statestoretest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// The last release of format version 1 wrote this fixture, so it cannot be regenerated. In two commits, task 1 put
// the cells of version1Cells, wrote c twice, and put and deleted e. The file "changelog" has its records, as pairs
// of bytes. "pebble" has the keys and values of the database: that task, and a task 2 whose restore stopped
// among the pieces of c.
const (
	version1Fixture  = "testdata/version-1-long-keys.zip"
	restoredInTask2  = 9
	largeValueLength = 3 << 19
)

// version1Cells gives the value of each cell by the letter that its key repeats.
func version1Cells() map[string]string {
	return map[string]string{
		"a": "short", "b": "just over", "c": "second", "d": strings.Repeat("v", largeValueLength), "z": "short too",
	}
}

func version1Key(letter string) []byte {
	return bytes.Repeat([]byte(letter), map[string]int{"a": 1, "b": 4<<20 + 10, "c": 5 << 20, "d": 5 << 20, "z": 1}[letter])
}

func readVersion1(t *testing.T, file string) (records []statestore.Change) {
	archive := must(zip.OpenReader(version1Fixture))
	for r := record.NewReader(must(fs.ReadFile(archive, file))); r.More(); {
		key, value := r.Bytes(), r.Bytes()
		if len(value) == 0 {
			value = nil
		}
		records = append(records, statestore.Change{Key: key, Value: value})
	}
	succeed(t, archive.Close())
	return records
}

// compacted keeps the last record of each key, unless that is a tombstone.
func compacted(changelog []statestore.Change) (kept []statestore.Change) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(changelog) {
		if !seen[string(c.Key)] && c.Value != nil {
			kept = append(kept, c)
		}
		seen[string(c.Key)] = true
	}
	slices.Reverse(kept)
	return kept
}

func wantCells(t *testing.T, db *statestore.DB, task statestore.TaskID, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	succeed(t, db.ReadSnapshot(task, func(s *statestore.Store) error {
		for key, cell := range statestore.NewOrderedCells(s.Region(1), 'c', textCodec{}).Ascend(nil, nil) {
			if !bytes.Equal(key, version1Key(string(key[:1]))) {
				return fmt.Errorf("the key %.9q has %d bytes", key, len(key))
			}
			got[string(key[:1])] = *cell
		}
		return nil
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("the cells are %.12q, want %.12q", got, want)
	}
}

func wantRestored(t *testing.T, want map[string]string, batches ...[]statestore.Change) {
	t.Helper()
	db := must(statestore.Open("", statestore.Options{Memory: 1 << 30, FS: vfs.NewMem()}))
	for _, batch := range batches {
		succeed(t, db.Restore(1, batch, []byte{1}))
	}
	wantCells(t, db, 1, want)
	succeed(t, db.Close())
}

func TestLongKeysOfVersion1AreRestored(t *testing.T) {
	changelog := readVersion1(t, "changelog")
	for name, batches := range map[string][][]statestore.Change{
		"record by record":          slices.Collect(slices.Chunk(changelog, 1)),
		"compacted":                 {compacted(changelog)},
		"compacted during the read": {changelog[:restoredInTask2], compacted(changelog[restoredInTask2:])},
		"an alias with no pieces":   {changelog[:restoredInTask2-2], changelog[restoredInTask2+4:]},
	} {
		t.Run(name, func(t *testing.T) {
			wantRestored(t, version1Cells(), batches...)
		})
	}
}

func TestLongKeysOfVersion1LastUntilTheyAreDeleted(t *testing.T) {
	db := must(statestore.Open("", statestore.Options{Memory: 1 << 30, FS: vfs.NewMem()}))
	for _, pair := range readVersion1(t, "pebble") {
		succeed(t, db.Pebble().Set(pair.Key, pair.Value, pebble.NoSync))
	}
	changelog := readVersion1(t, "changelog")
	want := version1Cells()
	wantCells(t, db, 1, want)
	succeed(t, db.Restore(2, changelog[restoredInTask2:], []byte{1}))
	wantCells(t, db, 2, want)

	// Each step is a run of commits in one store. An empty value deletes the cell.
	for _, commits := range [][]map[string]string{
		{{"b": "changed", "c": strings.Repeat("w", largeValueLength), "d": strings.Repeat("w", 2*largeValueLength)}},
		{{"b": "", "d": "small"}, {"b": "under its own key"}},
		{{"b": "again"}},
		{{"a": "", "b": "", "c": "", "d": "", "z": ""}, {"c": ""}},
	} {
		store := must(db.Store(1))
		cells := statestore.NewCells(store.Region(1), 'c', textCodec{})
		for _, writes := range commits {
			for letter, value := range writes {
				if value == "" {
					cells.Delete(version1Key(letter))
					delete(want, letter)
					continue
				}
				cell, _ := cells.Upsert(version1Key(letter))
				*cell, want[letter] = value, value
			}
			changeset := must(store.Freeze())
			for _, c := range changeset.Changes {
				if len(c.Key) >= 5<<20 {
					t.Fatalf("a key of %d bytes went to the changelog", len(c.Key))
				}
			}
			changelog = append(changelog, changeset.Changes...)
			store.Commit(changeset, []byte{1})
		}
		succeed(t, store.Close())
		wantCells(t, db, 1, want)
		wantRestored(t, want, compacted(changelog))
	}
	wantRestored(t, want, changelog)
	if left := statestoretest.LiveEntries(changelog); left > 0 {
		t.Errorf("the changelog keeps %d records for ever", left)
	}
	var left []string
	it := must(db.Pebble().NewIter(&pebble.IterOptions{UpperBound: []byte("t\x00\x00\x00\x00\x00\x00\x00\x02")}))
	for it.First(); it.Valid(); it.Next() {
		left = append(left, fmt.Sprintf("%.12q", it.Key()))
	}
	if len(left) != 2 {
		t.Errorf("Pebble holds %v of task 1; want a position and a checkpoint", left)
	}
	succeed(t, it.Close(), db.Close())
}

func TestTheNewVersionSurvivesAPowerLoss(t *testing.T) {
	disk := vfs.NewCrashableMem()
	raw := must(pebble.Open("", &pebble.Options{FS: disk}))
	succeed(t, raw.Set([]byte("v"), []byte("1"), pebble.Sync), raw.Close())
	db := must(statestore.Open("", statestore.Options{Memory: 1 << 20, FS: disk}))
	raw = must(pebble.Open("", &pebble.Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})}))
	version, closer, err := raw.Get([]byte("v"))
	succeed(t, err)
	if string(version) != "2" {
		t.Errorf("the version is %q", version)
	}
	succeed(t, closer.Close(), raw.Close(), db.Close())
}
