package windowing

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
)

// The tags of the collections, which the package comment describes.
const (
	tagWindows     = 'w'
	tagEventTimers = 'e'
	tagClockTimers = 'c'
	tagDeferred    = 'd'
	tagFiring      = 'f'
	tagClock       = 't'
	tagKeyState    = 'k'
	tagPanes       = 'p'
	tagLanes       = 'l'
)

// An Operator runs one window step for one task. After an error it is only fit
// for Close, and what it did since the last Host.Yield must not be committed.
type Operator struct {
	step
	windows keeper
}

// A keeper holds the open windows: each on its own, or as shared panes.
type keeper interface {
	// take adds or retracts a row of the current key, and reports whether it was late.
	take(e Element, eventTime int64) (late bool, err error)
	takePartial(time int64, partial *aggregates.Group) error
	// respond runs the firings that the rows taken since its last call asked for.
	respond() error
	// advance fires what is due in a domain.
	advance(d TimeDomain) error
	// resume finishes deferred and interrupted firings.
	resume(mayRest bool) error
	// inspect shows the current key's windows.
	inspect(in *Inspection) error
}

// A step is what an Operator shares with its keeper.
type step struct {
	spec Spec
	env  operator.Env
	clocks
	function WindowFunction[record.Row]
	runtime  RuntimeContext
	selector *selector // nil without a Select
	layout   layout

	// key and window are those being worked on. A zero window is none yet.
	key    []byte
	window Window

	// unfinished is set if there may be deferred or interrupted firings.
	unfinished bool

	hostErr error
	// Buffers.
	inputKey       []byte
	keyRow         record.Row
	oldRow, newRow record.Row
	output, late   record.Change
}

// NewOperator returns an operator that carries on from the state in env.Region, and opens its function.
func NewOperator(spec Spec, env operator.Env) (*Operator, error) {
	o, err := newOperator(spec, env, prefersPanes(&spec))
	if err != nil {
		return nil, err
	}
	return o, nil
}

func newOperator(spec Spec, env operator.Env, inPanes bool) (o *Operator, err error) {
	if problems := spec.Problems(); len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	}
	o = assemble(spec, env, inPanes)
	defer o.guardFunction("opening", &err)
	return o, wrapped{o.function}.Open(&o.runtime)
}

// assemble returns an operator whose function is not open.
func assemble(spec Spec, env operator.Env, inPanes bool) *Operator {
	if env.Logger == nil {
		env.Logger = slog.New(slog.DiscardHandler)
	}
	if env.Counters == nil {
		env.Counters = &operator.Counters{}
	}
	if env.Metrics == nil {
		env.Metrics = discarded{}
	}
	o := &Operator{step: step{spec: spec, env: env, function: spec.function(), layout: spec.layout(spec.Apply)}}
	o.clocks = clocks{domain: spec.Domain, lateness: spec.Lateness.Milliseconds(), now: [2]int64{EventTime: env.Watermark}}
	o.runtime = RuntimeContext{Logger: env.Logger, Metrics: env.Metrics}
	if spec.Apply != nil {
		o.runtime.Params = spec.Apply.Params
	}
	if s := spec.Select; s != nil {
		o.selector = &selector{Set: aggregates.NewSet(env.Region, s.Calls, func() { env.Counters.Overflows++ }), entries: s.Entries}
	}
	if inPanes {
		o.windows = newPanes(&o.step)
	} else {
		o.windows = newTable(&o.step)
	}
	return o
}

// Close closes the window function.
func (o *Operator) Close() (err error) {
	defer o.guardFunction("closing", &err)
	return wrapped{o.function}.Close()
}

// Receive takes one change, which is lent, and judges it by the last watermark.
// Both halves of an update are applied before any window fires. It never calls
// Host.Yield, so it leaves a firing that may be long to Resume.
func (o *Operator) Receive(c *record.Change) (err error) {
	defer o.guard(&err)
	if err := o.windows.resume(false); err != nil {
		return err
	}
	var lateOld, lateNew bool
	if c.Old != nil {
		if !o.spec.Updating {
			return errors.New("a window for insert-only input got a retraction")
		}
		if lateOld, err = o.take(c.Old, c.OldTime, true); err != nil {
			return err
		}
	}
	if c.New != nil {
		if lateNew, err = o.take(c.New, c.NewTime, false); err != nil {
			return err
		}
	}
	if err := o.windows.respond(); err != nil || !lateOld && !lateNew {
		return err
	}
	o.late = *c
	if !lateOld {
		o.late.Old = nil
	}
	if !lateNew {
		o.late.New = nil
	}
	return o.fromHost(o.env.Host.Late(&o.late))
}

func (o *Operator) take(row record.Row, eventTime int64, retraction bool) (late bool, err error) {
	o.inputKey = record.AppendFields(o.inputKey[:0], row, o.spec.GroupBy)
	o.key, o.window = o.inputKey, Window{}
	e := Element{Row: row, Time: eventTime, Arrival: o.env.Region.Arrival(), Retraction: retraction}
	if o.domain == ProcessingTime {
		e.Time = o.now[ProcessingTime]
	}
	return o.windows.take(e, eventTime)
}

// ReceivePartial takes rows of one key that were combined within one of
// Spec.Panes, none of whose windows has closed. The group is lent.
func (o *Operator) ReceivePartial(key []byte, time int64, partial *aggregates.Group) (err error) {
	defer o.guard(&err)
	o.key, o.window = key, Window{}
	return o.windows.takePartial(time, partial)
}

// AdvanceWatermark fires what is due, in order of time. The watermark must have
// risen; record.EndOfTime is a flush. After a restart that interrupted it, it
// must be called again, with no lower a watermark, before any row is received.
func (o *Operator) AdvanceWatermark(watermark int64) error { return o.advance(EventTime, watermark) }

// AdvanceClock fires what is due by the clock. It must be called before the
// first row. A clock that is set back stands still until it has caught up.
func (o *Operator) AdvanceClock(now int64) error { return o.advance(ProcessingTime, now) }

func (o *Operator) advance(d TimeDomain, now int64) (err error) {
	defer o.guard(&err)
	if err := o.windows.resume(true); err != nil {
		return err
	}
	o.now[d] = max(o.now[d], now)
	return o.windows.advance(d)
}

// Resume finishes the firings that Receive deferred or that a restart
// interrupted. It is cheap if there are none.
func (o *Operator) Resume() (err error) {
	if !o.unfinished {
		return nil
	}
	defer o.guard(&err)
	return o.windows.resume(true)
}

// emit sends out a change to the function's own values for a window of the current key.
func (s *step) emit(key record.Row, w Window, time int64, old, next record.Row) error {
	s.output = record.Change{OldTime: time, NewTime: time}
	if old != nil {
		s.oldRow = s.layout.fill(s.oldRow, key, w, old)
		s.output.Old = s.oldRow
	}
	if next != nil {
		s.newRow = s.layout.fill(s.newRow, key, w, next)
		s.output.New = s.newRow
	}
	return s.fromHost(s.env.Host.Emit(&s.output))
}

// keyValues is lent until the next call.
func (s *step) keyValues() record.Row {
	r := record.NewReader(s.key)
	s.keyRow = r.Row(s.keyRow[:0], len(s.spec.GroupBy))
	return s.keyRow
}

func (s *step) rest() error { return s.fromHost(s.env.Host.Yield()) }

// fromHost remembers an error that is not about our key and window, and that a user's function cannot swallow.
func (s *step) fromHost(err error) error {
	if err != nil {
		s.hostErr = err
	}
	return err
}

// guard turns a panic into an error, and names the key and window in both.
func (s *step) guard(err *error) {
	if cause := recover(); cause != nil {
		*err = s.panicked(cause)
	}
	switch {
	case s.hostErr != nil:
		*err = s.hostErr
	case *err != nil:
		*err = fmt.Errorf("%s: %w", s.place(), *err)
	}
}

func (s *step) guardFunction(doing string, err *error) {
	if cause := recover(); cause != nil {
		*err = s.panicked(cause)
	}
	if *err != nil {
		*err = fmt.Errorf("%s the window function: %w", doing, *err)
	}
}

func (s *step) panicked(cause any) error {
	s.env.Logger.Error("panic in a window step", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	return fmt.Errorf("panic: %v", cause)
}

func (s *step) place() string {
	var fields []string
	for i, v := range s.keyValues() {
		format := "%s: %.100s"
		if kind := v.Kind(); kind == record.KindString || kind == record.KindJSON {
			format = "%s: %.100q"
		}
		fields = append(fields, fmt.Sprintf(format, s.spec.Input[s.spec.GroupBy[i]].Name, v))
	}
	place := "key {" + strings.Join(fields, ", ") + "}"
	if s.window != (Window{}) {
		place += ", window " + s.window.String()
	}
	return place
}

// clocks say how far time has come, and what that means for a window.
type clocks struct {
	domain   TimeDomain
	lateness int64
	now      [2]int64 // by TimeDomain
}

func (c *clocks) closeAt(w Window) int64 {
	switch {
	case !w.Bounded():
		return never
	case c.domain == ProcessingTime:
		// Unlike a watermark, the clock promises nothing about its current millisecond.
		return w.End
	}
	return w.MaxTimestamp()
}

// dropAt is never for an endless window, which has no lateness.
func (c *clocks) dropAt(w Window) int64 { return c.closeAt(w) + c.lateness }

func (c *clocks) closed(w Window) bool  { return reached(c.closeAt(w), c.now[c.domain]) }
func (c *clocks) dropped(w Window) bool { return reached(c.dropAt(w), c.now[c.domain]) }

func reached(t, now int64) bool { return t <= now && t != never }
