package meta

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestTombstonesThatLiveForEver(t *testing.T) {
	for _, millis := range []string{"-1", "9223372036854775807"} {
		topic := Topic{settings: map[string]string{"delete.retention.ms": millis}}
		if life := topic.TombstoneRetention(); life < 10*365*24*time.Hour {
			t.Errorf("delete.retention.ms=%s gives %v", millis, life)
		}
	}
}

func TestATopicThatWasGivenAnIDIsNotRecreated(t *testing.T) {
	old, upgraded := &Topic{}, &Topic{ID: kadm.TopicID{1}}
	if upgraded.Recreated(old.ID.String()) {
		t.Error("a topic that was given an id counts as recreated")
	}
}
