package rig_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestChangelogFindsEachKindOfFault(t *testing.T) {
	const (
		insert1 = `a {"op":"+I","n":1,"m":0}`
		before1 = `a {"op":"-U","n":1,"m":0}`
		after2  = `a {"op":"+U","n":2,"m":0}`
	)
	for _, c := range []struct {
		name    string
		records []string
		fault   string
	}{
		{"well formed", []string{insert1, before1, after2}, ""},
		{"another key between the halves", []string{insert1, `b {"op":"+I"}`, before1, `b {"op":"-D"}`, after2}, ""},
		{"doubled insert", []string{insert1, insert1, before1, after2}, "1 unwanted"},
		{"doubled update", []string{insert1, before1, after2, before1, after2}, "matches no live row"},
		{"lost insert", []string{before1, after2}, "matches no live row"},
		{"lost update", []string{insert1}, "1 missing"},
		{"lost -U", []string{insert1, after2}, "follows no -U"},
		{"lost +U", []string{insert1, before1, insert1}, "not followed by its +U"},
		{"ends in an update", []string{insert1, before1}, "await their +U"},
	} {
		t.Run(c.name, func(t *testing.T) {
			changelog := rig.NewChangelog()
			for _, record := range c.records {
				key, value, _ := strings.Cut(record, " ")
				changelog.Apply(&kgo.Record{Key: []byte(key), Value: []byte(value)})
			}
			err := changelog.Diff(rig.RowsOf(`{"m": 0, "n": 2}`))
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
		})
	}
}
