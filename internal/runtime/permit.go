package runtime

import (
	"github.com/mullion/mullion/internal/syncutil"
)

// A batchPermit is one task's hold on the semaphore that bounds decoded batches. A task never blocks on the semaphore
// alone, since it must still commit and stop. It tries, and then waits for a permit among its other events.
type batchPermit struct {
	permits       syncutil.Semaphore
	held, waiting bool
}

// tryAcquire reports whether the task holds a permit now. If not, it is waiting for one.
func (p *batchPermit) tryAcquire() bool {
	if !p.held {
		p.held = p.permits.TryAcquire()
	}
	p.waiting = !p.held
	return p.held
}

// awaited returns the semaphore to send to in a select, or nil if the task is not waiting.
func (p *batchPermit) awaited() syncutil.Semaphore {
	if p.waiting {
		return p.permits
	}
	return nil
}

// acquired says that such a send has succeeded.
func (p *batchPermit) acquired() { p.held = true }

func (p *batchPermit) stopWaiting() { p.waiting = false }

func (p *batchPermit) release() {
	if p.held {
		p.held = false
		p.permits.Release()
	}
}
