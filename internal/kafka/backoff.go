package kafka

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff returns the pause after some failures in a row. It doubles from 10ms to 2s, less a jitter of up to a quarter.
func Backoff(failures int) time.Duration {
	pause := min(10*time.Millisecond<<min(failures, 8), 2*time.Second)
	return pause - rand.N(pause/4)
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
