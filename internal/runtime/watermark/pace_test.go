package watermark

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func active(watermark int64) Partition { return Partition{Watermark: watermark} }
func idle(watermark int64) Partition   { return Partition{Watermark: watermark, Idle: true} }
func behind(watermark int64) Partition { return Partition{Watermark: watermark, Behind: true} }

func TestTarget(t *testing.T) {
	for name, c := range map[string]struct {
		partitions []Partition
		want       int64
	}{
		"lowest active":            {[]Partition{idle(1), active(9), behind(5), idle(20)}, 5},
		"active without a record":  {[]Partition{idle(7), active(None)}, None},
		"idle without a record":    {[]Partition{idle(None), active(3)}, 3},
		"highest if all are idle":  {[]Partition{idle(1), idle(None), idle(8)}, 8},
		"nothing has had a record": {[]Partition{idle(None), idle(None)}, None},
	} {
		var f Follower
		for _, now := range []time.Time{time.Unix(1, 0), time.Unix(1000, 0)} {
			if got := f.Target(c.partitions, now); got != c.want {
				t.Errorf("%s: got %d, want %d", name, got, c.want)
			}
		}
	}
}

func TestAdvanceWhenIdle(t *testing.T) {
	f := Follower{AdvanceWhenIdle: true}
	for _, step := range []struct {
		millis     int64
		partitions []Partition
		want       int64
	}{
		{1000, []Partition{idle(None)}, None},
		{9000, []Partition{idle(None)}, None},
		{10_000, []Partition{idle(500), idle(100)}, 500},
		{10_900, []Partition{idle(500), idle(500)}, 500},
		{12_100, []Partition{idle(500), idle(500)}, 2500},
		{20_000, []Partition{idle(2500), active(2600)}, 2600},
		{90_000, []Partition{idle(2600), idle(2600)}, 2600},
		{91_000, []Partition{idle(2600), idle(2600)}, 3600},
	} {
		if got := f.Target(step.partitions, time.UnixMilli(step.millis)); got != step.want {
			t.Errorf("at %d ms: got %d, want %d", step.millis, got, step.want)
		}
	}
}

func TestInstancesThatFollowEachOtherDoNotOutrunTheClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		partitions := []Partition{idle(0), idle(0), idle(0)}
		followers := make([]Follower, len(partitions))
		elapsed := int64(1)
		for range 200 {
			elapsed += rapid.Int64Range(0, 1500).Draw(t, "pause")
			i := rapid.IntRange(0, len(partitions)-1).Draw(t, "instance")
			if rapid.IntRange(0, 20).Draw(t, "restart") == 0 {
				followers[i] = Follower{}
			}
			followers[i].AdvanceWhenIdle = true
			partitions[i].Watermark = followers[i].Target(partitions, time.UnixMilli(elapsed))
			if partitions[i].Watermark > elapsed {
				t.Fatalf("the watermark is %d after %d ms", partitions[i].Watermark, elapsed)
			}
		}
	})
}

func TestLimit(t *testing.T) {
	for name, c := range map[string]struct {
		partitions []Partition
		want       int64
	}{
		"lowest with a backlog":    {[]Partition{behind(5000), behind(200), active(0)}, 1200},
		"no backlog":               {[]Partition{active(None), idle(3)}, Unlimited},
		"backlog not yet read":     {[]Partition{behind(None), behind(9)}, None + 1000},
		"idle after a compaction":  {[]Partition{{Watermark: 1, Idle: true, Behind: true}}, Unlimited},
		"the sum does not wrap up": {[]Partition{behind(Unlimited - 1)}, Unlimited},
	} {
		if got := Limit(c.partitions, time.Second); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSomePartitionWithABacklogCanAlwaysRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		partitions := []Partition{behind(rapid.Int64().Draw(t, "watermark"))}
		for range rapid.IntRange(0, 5).Draw(t, "others") {
			partitions = append(partitions, Partition{Watermark: rapid.Int64().Draw(t, "watermark"), Behind: rapid.Bool().Draw(t, "behind")})
		}
		limit := Limit(partitions, time.Millisecond)
		for _, p := range partitions {
			if p.Behind && p.Watermark <= limit {
				return
			}
		}
		t.Fatalf("all of %v are beyond %d", partitions, limit)
	})
}
