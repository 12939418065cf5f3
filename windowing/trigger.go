package windowing

import (
	"time"

	"github.com/mullion/mullion/record"
)

// A TriggerResult says what becomes of a window. Those of several triggers are combined with "or".
type TriggerResult uint8

const (
	// Continue does nothing.
	Continue TriggerResult = 0
	// Fire runs the window's function, and emits how the results differ from those of the last firing.
	Fire TriggerResult = 1
	// Purge empties the window. What it has emitted stands, and its next firing starts afresh.
	Purge TriggerResult = 2
	// FireAndPurge does one and then the other.
	FireAndPurge = Fire | Purge
)

// A Trigger decides when a window fires, other than at its close. One value
// serves every key and window of a task, so what it must remember goes in the
// context, which survives restarts and is valid only during the call.
type Trigger interface {
	// OnElement is called when the window has taken a row.
	OnElement(c *TriggerContext, e Element) (TriggerResult, error)
	// OnTimer is called when a timer that the trigger set is due, and unsets it.
	OnTimer(c *TriggerContext, t Timer) (TriggerResult, error)
}

// A MergingTrigger also works with a MergingAssigner.
type MergingTrigger interface {
	Trigger
	// OnMerge joins the state of another window, which may be empty, to that in
	// the context. The earlier of their timers in each domain is already set.
	OnMerge(c *TriggerContext, other record.Row) error
}

// A Timer is a time that a trigger asked to be called at.
type Timer struct {
	Domain TimeDomain
	Time   int64
}

// A triggerState is what one trigger keeps in one window.
type triggerState struct {
	values record.Row
	timers domainTimes
}

// A TriggerContext gives a trigger its window, and its own state and timers there.
type TriggerContext struct {
	clocks *clocks
	window Window
	state  *triggerState
}

// Window returns the window's bounds.
func (c *TriggerContext) Window() Window { return c.window }

// Domain returns the time by which rows are placed and the window closes.
func (c *TriggerContext) Domain() TimeDomain { return c.clocks.domain }

// Now returns the watermark or the clock. At a flush the watermark is record.EndOfTime.
func (c *TriggerContext) Now(d TimeDomain) int64 { return c.clocks.now[d] }

// Closed reports whether time has passed the window's end.
func (c *TriggerContext) Closed() bool { return c.clocks.isClosed(c.window) }

// State returns what SetState last stored, until it is next called. It must not be modified.
func (c *TriggerContext) State() record.Row { return c.state.values }

// SetState stores a few values. They are written whenever the window is, and outlast a purge.
func (c *TriggerContext) SetState(values ...record.Value) {
	stored := c.state.values[:0]
	for _, v := range values {
		stored = append(stored, v.Clone())
	}
	c.state.values = stored
}

// Timer returns the time of the trigger's timer in a domain, if it is set.
func (c *TriggerContext) Timer(d TimeDomain) (at int64, ok bool) {
	return c.state.timers[d], c.state.timers[d] != never
}

// SetTimer sets or moves the trigger's one timer in a domain. A time that has
// passed is due when that domain next advances. Timers go with their window.
func (c *TriggerContext) SetTimer(d TimeDomain, at int64) { c.state.timers[d] = at }

// ClearTimer unsets the trigger's timer in a domain.
func (c *TriggerContext) ClearTimer(d TimeDomain) { c.state.timers[d] = never }

func fireIf(condition bool) TriggerResult {
	if condition {
		return Fire
	}
	return Continue
}

// builtIn marks this package's triggers. They keep no row, so rows need not be cloned for them.
type builtIn struct{}

func (builtIn) isBuiltIn() {}

func (builtIn) OnTimer(*TriggerContext, Timer) (TriggerResult, error) { return Continue, nil }

// CountTrigger fires at each n-th row. A merge adds the counts.
func CountTrigger(n int64) MergingTrigger { return countTrigger{n: n} }

type countTrigger struct {
	builtIn
	n int64
}

func countInState(state record.Row) int64 {
	if len(state) == 0 {
		return 0
	}
	return state[0].Int()
}

func (t countTrigger) OnElement(c *TriggerContext, _ Element) (TriggerResult, error) {
	n := countInState(c.State()) + 1
	if n >= t.n {
		n = 0
	}
	c.SetState(record.Int(n))
	return fireIf(n == 0), nil
}

func (countTrigger) OnMerge(c *TriggerContext, other record.Row) error {
	c.SetState(record.Int(countInState(c.State()) + countInState(other)))
	return nil
}

// EveryTrigger fires when the window's own time reaches each multiple of
// interval that is later than its first row. Several that are due at once fire once.
func EveryTrigger(interval time.Duration) MergingTrigger {
	return everyTrigger{interval: max(1, interval.Milliseconds())}
}

// EveryWallTrigger is EveryTrigger in processing time.
func EveryWallTrigger(interval time.Duration) MergingTrigger {
	return everyTrigger{interval: max(1, interval.Milliseconds()), wall: true}
}

type everyTrigger struct {
	builtIn
	interval int64
	wall     bool
}

func (t everyTrigger) OnElement(c *TriggerContext, e Element) (TriggerResult, error) {
	domain := c.Domain()
	from := e.Time
	if t.wall {
		domain = ProcessingTime
		from = c.Now(ProcessingTime)
	}
	if _, set := c.Timer(domain); !set {
		c.SetTimer(domain, alignedWindow(from, 0, t.interval).End)
	}
	return Continue, nil
}

func (t everyTrigger) OnTimer(c *TriggerContext, timer Timer) (TriggerResult, error) {
	if now := c.Now(timer.Domain); now != record.EndOfTime {
		c.SetTimer(timer.Domain, alignedWindow(now, 0, t.interval).End)
	}
	return Fire, nil
}

func (everyTrigger) OnMerge(*TriggerContext, record.Row) error { return nil }

// DeltaTrigger fires when a row's value is more than threshold from the first
// row's, or from that of the row that last fired it. Nulls are skipped. The row is lent.
func DeltaTrigger(value func(record.Row) record.Value, threshold float64) MergingTrigger {
	return deltaTrigger{delta: newDelta(value, threshold)}
}

// A deltaTrigger's state is its baseline and a rank. Merged sessions keep the baseline with the
// higher rank. The rank is the arrival of the row that last fired the trigger or, if none has, minus
// that of the first row. So the latest firing wins, and without one the earliest row.
type deltaTrigger struct {
	builtIn
	delta
}

func (t deltaTrigger) OnElement(c *TriggerContext, e Element) (TriggerResult, error) {
	v := t.value(e.Row)
	state := c.State()
	switch {
	case v.IsNull():
	case len(state) == 0:
		c.SetState(v, record.Int(-int64(e.Arrival)))
	case t.compare(v, state[0]) > 0:
		c.SetState(v, record.Int(int64(e.Arrival)))
		return Fire, nil
	}
	return Continue, nil
}

func (deltaTrigger) OnMerge(c *TriggerContext, other record.Row) error {
	if own := c.State(); len(other) > 0 && (len(own) == 0 || other[1].Int() > own[1].Int()) {
		c.SetState(other...)
	}
	return nil
}
