package simulate

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
)

func sameText(a, b []byte) bool {
	return !utf8.Valid(a) || bytes.Equal(a, b) && (a == nil) == (b == nil)
}

// What simulate writes, it reads back the same.
func FuzzRecordLine(f *testing.F) {
	f.Add([]byte(`{"topic":"t","partition":0,"ts":1,"key":"","payload":"{\"a\":1}","headers":["a","b","c",null]}`))
	f.Add([]byte(`{"key":null,"payload":{"a":[1]},"headers":{"a":"b"},"tstype":"create","broker":1}`))
	f.Add([]byte(`{"headers":["a"],"payload":null}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		rec, err := parseRecord(line)
		if err != nil {
			return
		}
		written := appendRecord(nil, engine.Message{Topic: rec.Topic, Key: rec.Key, Value: rec.Value, Headers: rec.Headers}, 5)
		again, err := parseRecord(written)
		sameHeader := func(a, b kafka.Header) bool {
			return sameText([]byte(a.Key), []byte(b.Key)) && sameText(a.Value, b.Value)
		}
		if err != nil || !sameText(rec.Key, again.Key) || !sameText(rec.Value, again.Value) || !slices.EqualFunc(rec.Headers, again.Headers, sameHeader) {
			t.Errorf("%q was written as %q: %v", line, written, err)
		}
	})
}
