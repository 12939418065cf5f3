package windowing

import (
	"io"
	"log/slog"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/statestore"
)

// An Opener is a window function that is opened when its task starts. If it is
// also an io.Closer, it is closed when the task stops or moves.
type Opener interface {
	Open(c *RuntimeContext) error
}

type (
	// Metrics are those that a step's function adds to the process's own: Counter(name) and Gauge(name).
	Metrics = operator.Metrics
	// A Counter only goes up, with Add. Work that is redone after a failure counts again.
	Counter = operator.Counter
	// A Gauge holds the last value that was Set.
	Gauge = operator.Gauge
)

// A RuntimeContext lasts from Open to Close. Its methods are about the window
// that is firing, and may be called only from Apply.
type RuntimeContext struct {
	Params  Params
	Logger  *slog.Logger
	Metrics Metrics

	// firing is set during Apply.
	firing *resumableFiring
}

// Closed reports whether the window had closed at this firing.
func (c *RuntimeContext) Closed() bool { return c.currentFiring().closed }

// WindowState returns state that outlasts firings and purges, and is dropped
// with the window. Merged sessions keep that of the earliest that has any.
func (c *RuntimeContext) WindowState() statestore.Scope {
	f := c.currentFiring()
	return f.userScope(&f.cell.userState)
}

// KeyState returns state that all windows of the key share. It never expires.
func (c *RuntimeContext) KeyState() statestore.Scope {
	f := c.currentFiring()
	return f.userScope(f.loadKeyState())
}

func (c *RuntimeContext) currentFiring() *resumableFiring {
	if c.firing == nil {
		panic("a RuntimeContext has state only during Apply")
	}
	return c.firing
}

// A lifecycle passes Open and Close on to a function that may have them.
type lifecycle struct{ function any }

func (l lifecycle) Open(c *RuntimeContext) error {
	if opener, ok := l.function.(Opener); ok {
		return opener.Open(c)
	}
	return nil
}

func (l lifecycle) Close() error {
	if closer, ok := l.function.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// noMetrics are the Metrics of an operator that was given none.
type noMetrics struct{}

func (noMetrics) Counter(string) Counter { return noMetrics{} }
func (noMetrics) Gauge(string) Gauge     { return noMetrics{} }
func (noMetrics) Add(float64)            {}
func (noMetrics) Set(float64)            {}
