package runtime

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/watermark"
)

const (
	// driftStride is how many records a partition reads between checks of its
	// drift. Few records open few windows however far apart they are, and
	// sparse input must not wait for the other instances at every step.
	driftStride = 10_000
	// leadStrides is how many strides a partition may be ahead of another of this
	// process. In dense input max_drift alone would hold millions of windows open.
	leadStrides = 3
	// pollInterval is how often other instances' partitions are looked at, unless a task waits for them.
	pollInterval = time.Second
	pollTimeout  = 2 * time.Second
)

// pacing is a source task's side of idleness and drift.
type pacing struct {
	lastRecord time.Time
	unchecked  int // records since the last check of the drift
	// passed holds the watermarks at the last checks, oldest first. The pacer's lock guards it.
	passed [leadStrides]int64
	paused bool
	idleAt int64
	// idleTarget is written by the pacer.
	idleTarget atomic.Int64
}

func (t *task) sawRecords(n int) {
	t.lastRecord, t.idleAt = time.Now(), cluster.NotIdle
	t.unchecked += n
}

// mustPause reports whether the task is too far ahead of a partition with a backlog.
func (t *task) mustPause() bool {
	if t.unchecked < driftStride || t.input.Task.Stage > 0 || !t.s.pacer.limitsDrift {
		return false
	}
	if paused := t.s.pacer.hold(t); paused != t.paused {
		t.paused = paused
		t.gauges.Paused(paused)
		if paused {
			t.s.metrics.DriftPauses.Inc()
		}
	}
	if !t.paused {
		t.unchecked = 0
	}
	return t.paused
}

// keepPace tells the pacer how the task stands, and moves its watermark if it is idle.
func (t *task) keepPace(now time.Time) error {
	standing := t.cursor.Standing(now)
	t.gauges.End(standing.End)
	if t.input.Task.Stage > 0 || !t.s.pacer.timed {
		return nil
	}
	idle := standing.AtEnd && now.Sub(t.lastRecord) >= t.s.plan.Config.Source.Time.IdleAfter
	t.idleAt = cluster.NotIdle
	if idle {
		t.idleAt = standing.End
		if target := t.idleTarget.Load(); target > t.engine.Watermark() {
			if err := t.engine.RaiseWatermark(target); err != nil {
				return err
			}
			signal(t.s.committer.activity)
		}
	}
	farBehind := standing.Behind && standing.End-t.next > driftStride
	t.s.pacer.report(t, watermark.Partition{Watermark: t.engine.Watermark(), Idle: idle, Behind: standing.Behind, FarBehind: farBehind})
	return nil
}

// The pacer knows how every source partition stands: from its task if that
// runs here, and otherwise from the group's offsets.
type pacer struct {
	s *session
	// timed is set if any step reads the watermark. limitsDrift is set if one
	// reads that of several partitions, and so holds windows open for the slowest.
	timed, limitsDrift bool
	maxDrift           time.Duration
	sources            []cluster.Input
	index              map[cluster.Partition]int

	// These belong to the pacer's goroutine.
	follower watermark.Follower
	polled   time.Time

	mu         sync.Mutex
	partitions []watermark.Partition
	local      []*task                     // nil unless it runs here
	stable     map[cluster.Partition]int64 // as of the last poll
	paused     map[*task]bool
	checked    bool // a task has checked its drift since the last poll
}

func newPacer(s *session) *pacer {
	p := &pacer{
		s: s, timed: s.plan.Timed(), sources: s.view.Stage(0), index: map[cluster.Partition]int{}, paused: map[*task]bool{},
		follower: watermark.Follower{AdvanceWhenIdle: s.plan.Config.Source.Time.AdvanceWhenIdle}, stable: map[cluster.Partition]int64{},
	}
	p.maxDrift = s.plan.Config.Source.Time.MaxDrift
	p.limitsDrift = len(p.sources) > 1 && slices.ContainsFunc(s.plan.Stages[1:], func(st plan.Stage) bool { return st.Shuffle.Timed })
	p.local = make([]*task, len(p.sources))
	for i, input := range p.sources {
		p.index[input.Partition] = i
		p.partitions = append(p.partitions, watermark.Partition{Watermark: watermark.None, Behind: true})
	}
	return p
}

func (p *pacer) report(t *task, now watermark.Partition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := p.index[t.input.Partition]
	if p.local[i] != t || p.partitions[i] != now {
		p.local[i], p.partitions[i] = t, now
		p.release()
	}
}

func (p *pacer) withdraw(t *task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, source := p.index[t.input.Partition]; source {
		// Until it is polled it may have a backlog, as at the start.
		p.local[i], p.partitions[i] = nil, watermark.Partition{Watermark: p.partitions[i].Watermark, Behind: true}
		delete(p.stable, t.input.Partition)
		delete(p.paused, t)
		p.release()
	}
}

// hold reports whether a task is beyond the limit. If so, it is woken once it is not.
func (p *pacer) hold(t *task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checked = true
	if p.beyond(t, p.limits()) {
		p.paused[t] = true
	} else {
		delete(p.paused, t)
		copy(t.passed[:], t.passed[1:])
		t.passed[leadStrides-1] = t.engine.Watermark()
	}
	return p.paused[t]
}

// limits bound a partition's watermark now, and as it was leadStrides ago.
type limits struct{ now, passed int64 }

func (p *pacer) limits() limits {
	return limits{now: watermark.Limit(p.partitions, p.maxDrift), passed: watermark.Slowest(p.partitions)}
}

func (p *pacer) beyond(t *task, l limits) bool {
	return p.partitions[p.index[t.input.Partition]].Watermark > l.now || t.passed[0] > l.passed
}

func (p *pacer) release() {
	if len(p.paused) == 0 {
		return
	}
	limits := p.limits()
	for t := range p.paused {
		if !p.beyond(t, limits) {
			signal(t.news)
		}
	}
}

func (p *pacer) run() error {
	for p.timed && kafka.Sleep(p.s.ctx, tick) {
		if elsewhere, drifting := p.toPoll(); len(elsewhere) > 0 {
			p.poll(elsewhere, drifting)
		}
		p.moveIdle()
	}
	return nil
}

// toPoll returns the partitions that do not run here, if it is time to look at
// them, and whether their backlog matters.
func (p *pacer) toPoll() (elsewhere []cluster.Partition, drifting bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting, idle := len(p.paused) > 0, false
	for i, t := range p.local {
		if t == nil {
			elsewhere = append(elsewhere, p.sources[i].Partition)
		} else {
			idle = idle || p.partitions[i].Idle
		}
	}
	drifting = waiting || p.checked
	if !waiting && (!drifting && !idle || time.Since(p.polled) < pollInterval) {
		// What was confirmed at the last poll does not hold for long.
		for _, partition := range elsewhere {
			known := &p.partitions[p.index[partition]]
			known.Idle = known.Idle && time.Since(p.polled) < pollInterval
		}
		return nil, false
	}
	p.checked = false
	return elsewhere, drifting
}

// poll learns how other instances' partitions stand. One that cannot be
// reached keeps its last watermark, and is not idle.
func (p *pacer) poll(partitions []cluster.Partition, drifting bool) {
	p.polled = time.Now()
	ctx, cancel := context.WithTimeout(p.s.ctx, pollTimeout)
	defer cancel()
	committed, err := p.s.cluster.Committed(ctx, partitions)
	held := p.s.heldTasks()
	claimingIdle := slices.DeleteFunc(slices.Clone(partitions), func(partition cluster.Partition) bool {
		progress, ok := committed[partition]
		restoring := slices.ContainsFunc(held, func(t *task) bool { return t.input.Partition == partition })
		return !ok || progress.IdleAt == cluster.NotIdle || restoring
	})
	ends, _ := p.s.cluster.Offsets(ctx, cluster.LogEnd, claimingIdle)
	var stable map[cluster.Partition]int64
	if drifting {
		stable, _ = p.s.cluster.Offsets(ctx, cluster.LogStable, partitions)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, partition := range partitions {
		i := p.index[partition]
		if p.local[i] != nil {
			continue
		}
		known := &p.partitions[i]
		progress, ok := committed[partition]
		if ok {
			known.Watermark = progress.Watermark
		} else {
			progress.Offset = p.sources[i].Start
		}
		end, confirmed := ends[partition]
		known.Idle = confirmed && end == progress.IdleAt
		if now, listed := stable[partition]; listed && err == nil {
			// Commits trail live traffic a little, so a backlog is what was there at the last poll too.
			before, seen := p.stable[partition]
			known.Behind = progress.Offset < now && (!seen || progress.Offset < before)
			p.stable[partition] = now
		}
	}
	p.release()
}

func (p *pacer) moveIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	target := p.follower.Target(p.partitions, time.Now())
	for i, t := range p.local {
		switch {
		case t == nil:
		case p.partitions[i].Idle && target > p.partitions[i].Watermark:
			t.idleTarget.Store(target)
			signal(t.news)
		default:
			t.idleTarget.Store(watermark.None)
		}
	}
}
