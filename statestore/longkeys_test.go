package statestore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestLongKeysSurviveAnyCutOfTheChangelog(t *testing.T) {
	key := append([]byte{1, 'w'}, bytes.Repeat([]byte("k"), longKey)...)
	logged := func(value []byte) []Change { return (&Epoch{Changes: []Change{{key, value}}}).Changelog() }
	own, first, second, deletion := []Change{{key, []byte("1")}}, logged([]byte("1")), logged([]byte("2")), logged(nil)

	digest := sha256.Sum256(key)
	alias := "\x00\x04" + string(digest[:])
	if len(first) != 6 || string(first[1].Key) != alias+"\x01\x01" || len(first[1].Value) != 1<<20 || string(first[5].Key) != alias {
		t.Fatalf("the %d records are not those of format 1", len(first))
	}

	for name, c := range map[string]struct {
		batches [][]Change
		want    string
	}{
		"whole":                       {[][]Change{slices.Concat(first, second)}, "2"},
		"cut among the pieces":        {[][]Change{first[:2], first[2:5], first[5:]}, "1"},
		"pieces compacted":            {[][]Change{first[5:], second}, "2"},
		"compacted during the read":   {[][]Change{first[:2], first[4:], second}, "2"},
		"deleted":                     {[][]Change{slices.Concat(first, deletion)}, ""},
		"deleted, and never seen":     {[][]Change{deletion}, ""},
		"deleted by the next owner":   {[][]Change{own, deletion}, ""},
		"deleted, and written again":  {[][]Change{own, slices.Concat(deletion, second)}, "2"},
		"restored, and deleted there": {[][]Change{first, {{Key: key}}}, ""},
	} {
		db, err := Open("", Options{Memory: 256 << 20, FS: vfs.NewMem()})
		if err != nil {
			t.Fatal(err)
		}
		for _, batch := range c.batches {
			err = errors.Join(err, db.Restore(1, batch, []byte{1}))
		}
		want := map[string]string{}
		if c.want != "" {
			want = map[string]string{string(key): c.want, alias: string(key)}
		}
		got, prefix := map[string]string{}, TaskID(1).prefix()
		it, _ := db.pebble.NewIter(nil) // it fails only for bad options
		for it.SeekGE(prefix); it.Next() && bytes.HasPrefix(it.Key(), prefix); {
			got[string(it.Key()[len(prefix):])] = string(it.Value())
		}
		if err = errors.Join(err, it.Close(), db.Close()); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: Pebble holds %.20q, %v", name, got, err)
		}
	}
}
