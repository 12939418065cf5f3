// Package syncutil holds two synchronisation primitives that are channels, so that a select can wait for them.
package syncutil

// A Signal wakes one goroutine, which receives from it. Notifications that nobody has received yet merge into one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear forgets a notification that has not been received.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// A Semaphore has as many permits as its capacity. A send on it acquires one.
type Semaphore chan struct{}

// Acquire waits for a permit.
func (s Semaphore) Acquire() { s <- struct{}{} }

// TryAcquire takes a permit if one is free.
func (s Semaphore) TryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// Release returns a permit.
func (s Semaphore) Release() { <-s }
