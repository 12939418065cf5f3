package runtime

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/runtime/cluster"
)

// A trimmer deletes the shuffle frames that committed checkpoints have passed. It is safe for concurrent use.
type trimmer struct {
	cluster *cluster.Cluster
	logger  *slog.Logger
	warning sync.Once

	mu sync.Mutex
	// consumed holds the offsets that are committed and not yet trimmed.
	consumed map[kafka.TopicPartition]int64
}

func newTrimmer(c *cluster.Cluster, logger *slog.Logger) *trimmer {
	return &trimmer{cluster: c, logger: logger, consumed: map[kafka.TopicPartition]int64{}}
}

func (t *trimmer) framesConsumed(p kafka.TopicPartition, next int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.consumed[p] = next
}

// trim leaves what it fails to delete for the next call.
func (t *trimmer) trim(ctx context.Context) {
	t.mu.Lock()
	offsets := maps.Clone(t.consumed)
	t.mu.Unlock()
	if len(offsets) == 0 {
		return
	}
	request, cancel := context.WithTimeout(ctx, upkeepInterval)
	defer cancel()
	if err := t.cluster.Admin.DeleteRecords(request, offsets); err != nil {
		if ctx.Err() == nil {
			t.warning.Do(func() {
				t.logger.Warn("cannot trim the shuffle topics, which grow until it works", "error",
					t.cluster.Explain(request, err))
			})
		}
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.consumed, func(p kafka.TopicPartition, offset int64) bool { return offsets[p] == offset })
}
