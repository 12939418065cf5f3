package runtime

import (
	"testing"
	"time"

	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/watermark"
)

func TestAPartitionKeepsCloseOnlyToOneThatIsFarBehind(t *testing.T) {
	for name, c := range map[string]struct {
		other watermark.Partition
		want  bool
	}{
		"far behind":                   {watermark.Partition{Watermark: 9, Behind: true, FarBehind: true}, true},
		"far behind, but within reach": {watermark.Partition{Watermark: 10, Behind: true, FarBehind: true}, false},
		"live, on a slower clock":      {watermark.Partition{Watermark: 9, Behind: true}, false},
		"beyond max_drift":             {watermark.Partition{Watermark: -2000, Behind: true}, true},
	} {
		own := watermark.Partition{Watermark: 40, Behind: true, FarBehind: true}
		p := &pacer{maxDrift: time.Second, partitions: []watermark.Partition{own, c.other}, index: map[cluster.Partition]int{{}: 0}}
		if got := p.beyond(&task{pacing: pacing{passed: [leadStrides]int64{10, 20, 30}}}, p.limits()); got != c.want {
			t.Errorf("%s: paused is %t", name, got)
		}
	}
}
