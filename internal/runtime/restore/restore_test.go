package restore

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"
)

func TestPositionFormat(t *testing.T) {
	const stored = "01" + "aa000000000000000000000000000000" + "0000000000000102" + "00000000000003e8"
	p := Position{TopicID: [16]byte{0xaa}, Offset: 258, Current: time.UnixMilli(1000)}
	if got := hex.EncodeToString(p.Encode()); got != stored {
		t.Errorf("got %s, want %s", got, stored)
	}
	if got, ok := decode(p.Encode()); !ok || got != p {
		t.Errorf("got %+v, want %+v", got, p)
	}
}

func TestResume(t *testing.T) {
	now := time.UnixMilli(1e12)
	log := changelog{topicID: [16]byte{1}, start: 10, end: 100, tombstoneRetention: 24 * time.Hour}
	at := func(offset int64, age time.Duration) []byte {
		return Position{TopicID: log.topicID, Offset: offset, Current: now.Add(-age)}.Encode()
	}
	for name, c := range map[string]struct {
		stored       []byte
		staleBecause string
	}{
		"recent":                      {at(50, time.Hour), ""},
		"old, and nothing has passed": {at(99, 1000*time.Hour), ""},
		"old":                         {at(98, 13*time.Hour), "tombstones"},
		"from a wrong clock":          {at(50, -13*time.Hour), "tombstones"},
		"none":                        {nil, "no local copy"},
		"cut off":                     {at(50, 0)[:9], "unreadable"},
		"before the start":            {at(9, 0), "outside"},
		"after the end":               {at(101, 0), "outside"},
		"another topic":               {Position{Offset: 50, Current: now}.Encode(), "another changelog"},
	} {
		if _, got := log.resume(c.stored, now); !strings.Contains(got, c.staleBecause) || got != "" && c.staleBecause == "" {
			t.Errorf("%s: got %q, want %q", name, got, c.staleBecause)
		}
	}
}
