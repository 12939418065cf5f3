package commit

import (
	"math"
	"sync/atomic"
)

// A SizeLimit caps transactions. It halves after a timeout, so that a replay does not run into the same timeout, and
// doubles again while commits are quick. It must therefore outlive the Committer that failed.
// The zero value is the full size. It is safe for concurrent use, but only one goroutine may change it.
type SizeLimit struct{ halvings atomic.Int32 }

const (
	maxTransactionBytes = 32 << 20
	// maxWork is what the cap on a changeset's work is halved from. There is no such cap before the first timeout.
	maxWork     = 1 << 18
	maxHalvings = 14
)

// Halve halves the limit, down to 2 KiB a transaction.
func (l *SizeLimit) Halve() { l.halvings.Store(min(l.halvings.Load()+1, maxHalvings)) }

func (l *SizeLimit) double() { l.halvings.Store(max(l.halvings.Load()-1, 0)) }

// Halvings returns how far the limit is below the full size.
func (l *SizeLimit) Halvings() int { return int(l.halvings.Load()) }

// bytes is the size at which a transaction takes no more changesets.
func (l *SizeLimit) bytes() int { return maxTransactionBytes >> l.halvings.Load() }

// Work returns how many records or firings a changeset may hold, if memory allows.
func (l *SizeLimit) Work() int {
	if n := l.halvings.Load(); n > 0 {
		return maxWork >> n
	}
	return math.MaxInt
}
