package windowing

import (
	"errors"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
)

// The tags of the collections, which the package comment describes.
const (
	tagWindows          = 'w'
	tagEventTimers      = 'e'
	tagProcessingTimers = 'c'
	tagDeferredFirings  = 'd'
	tagFiringProgress   = 'f'
	tagProcessingTime   = 't'
	tagKeyState         = 'k'
	tagPanePages        = 'p'
	tagKeyPanes         = 'l'
)

// An Operator runs one window step for one task. After an error it is only fit
// for Close, and what it did since the last Host.Yield must not be committed.
type Operator struct {
	operatorContext
	windows windowStore

	// Buffers.
	inputKey   []byte
	lateChange record.Change
}

// A windowStore holds the windows that are not yet cleaned up, and fires them.
type windowStore interface {
	// processElement adds a row to its windows under the current key, or retracts it. eventTime
	// differs from e.Time only in a processing-time window.
	processElement(e Element, eventTime int64) (late bool, err error)
	// processPartial merges rows of the current key that were combined within the pane around time.
	processPartial(time int64, partial *aggregates.Group) error
	// firePending runs or defers the firings that processElement has triggered since the last call.
	firePending() error
	// resumeFirings finishes deferred and interrupted firings.
	resumeFirings(mayYield bool) error
	// advanceTime fires the timers that are due in a domain, whose time the caller has set.
	advanceTime(d TimeDomain) error
	// inspect shows the current key's windows.
	inspect(in *Inspection) error
}

// NewOperator returns an operator that carries on from the state in env.Region, and opens its function.
// The Counters, Logger and Metrics of env are optional.
func NewOperator(spec Spec, env operator.Env) (*Operator, error) {
	o, err := openOperator(spec, env, prefersPanes(&spec))
	if err != nil {
		return nil, err
	}
	return o, nil
}

func openOperator(spec Spec, env operator.Env, usePanes bool) (o *Operator, err error) {
	if problems := spec.Problems(); len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	}
	o = newUnopenedOperator(spec, env, usePanes)
	defer o.wrapLifecycleError("opening", &err)
	return o, lifecycle{o.function}.Open(&o.runtime)
}

func newUnopenedOperator(spec Spec, env operator.Env, usePanes bool) *Operator {
	o := &Operator{operatorContext: newOperatorContext(spec, env)}
	if usePanes {
		o.windows = newPaneStore(&o.operatorContext)
	} else {
		o.windows = newCellStore(&o.operatorContext)
	}
	return o
}

// Close closes the window function.
func (o *Operator) Close() (err error) {
	defer o.wrapLifecycleError("closing", &err)
	return lifecycle{o.function}.Close()
}

// Receive takes one change, which is lent, and judges it by the last watermark.
// Both halves of an update are applied before any window fires. It never calls
// Host.Yield, so it leaves a firing that may be long to Resume.
func (o *Operator) Receive(c *record.Change) (err error) {
	defer o.wrapError(&err)
	// A firing must not see rows that came after the one that triggered it. If the task had no
	// chance to call Resume since the last change, what was deferred runs now, in one piece.
	if err := o.windows.resumeFirings(false); err != nil {
		return err
	}
	var oldIsLate, newIsLate bool
	if c.Old != nil {
		if !o.spec.Updating {
			return errors.New("a window for insert-only input got a retraction")
		}
		oldIsLate, err = o.processRow(c.Old, c.OldTime, true)
		if err != nil {
			return err
		}
	}
	if c.New != nil {
		newIsLate, err = o.processRow(c.New, c.NewTime, false)
		if err != nil {
			return err
		}
	}
	if err := o.windows.firePending(); err != nil {
		return err
	}
	if !oldIsLate && !newIsLate {
		return nil
	}
	o.lateChange = *c
	if !oldIsLate {
		o.lateChange.Old = nil
	}
	if !newIsLate {
		o.lateChange.New = nil
	}
	return o.noteHostError(o.env.Host.Late(&o.lateChange))
}

func (o *Operator) processRow(row record.Row, eventTime int64, retraction bool) (late bool, err error) {
	o.inputKey = record.AppendFields(o.inputKey[:0], row, o.spec.GroupBy)
	o.setCurrentKey(o.inputKey)
	e := Element{Row: row, Time: eventTime, Arrival: o.env.Region.Arrival(), Retraction: retraction}
	if o.domain == ProcessingTime {
		e.Time = o.now[ProcessingTime]
	}
	return o.windows.processElement(e, eventTime)
}

// ReceivePartial takes rows of one key that were combined within one of
// Spec.Panes, none of whose windows has closed. The group is lent.
func (o *Operator) ReceivePartial(key []byte, time int64, partial *aggregates.Group) (err error) {
	defer o.wrapError(&err)
	o.setCurrentKey(key)
	return o.windows.processPartial(time, partial)
}

// AdvanceWatermark fires what is due, in order of time. The watermark must have
// risen; record.EndOfTime is a flush. After a restart that interrupted it, it
// must be called again, with no lower a watermark, before any row is received.
func (o *Operator) AdvanceWatermark(watermark int64) error {
	return o.advanceTime(EventTime, watermark)
}

// AdvanceClock fires what is due in processing time. It must be called before the
// first row. A clock that is set back stands still until it has caught up.
func (o *Operator) AdvanceClock(now int64) error { return o.advanceTime(ProcessingTime, now) }

func (o *Operator) advanceTime(d TimeDomain, now int64) (err error) {
	defer o.wrapError(&err)
	if err := o.windows.resumeFirings(true); err != nil {
		return err
	}
	o.now[d] = max(o.now[d], now)
	return o.windows.advanceTime(d)
}

// Resume finishes the firings that Receive deferred or that a restart
// interrupted. It is cheap if there are none.
func (o *Operator) Resume() (err error) {
	if !o.hasUnfinishedFirings {
		return nil
	}
	defer o.wrapError(&err)
	return o.windows.resumeFirings(true)
}
