package main

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/mullion/mullion/bench"
)

// ticksPerSecond is how often a batch of input is due.
const ticksPerSecond = 200

// A schedule says when each record of a stream is due. The first batch goes
// ahead of it, to show that the engine is up.
type schedule struct {
	start   time.Time
	perTick int
}

func (s schedule) due(record int) time.Time {
	return s.start.Add(time.Duration(record/s.perTick) * time.Second / ticksPerSecond)
}

// A stopwatch times every input, not every output, since one result covers many
// inputs: a key's n-th record has arrived once its committed count reaches n.
// It counts from when the record was due, so a stalled producer hides nothing.
type stopwatch struct {
	schedule
	from, to int               // the records that count
	records  map[int64][]int32 // each key's positions in the stream
	arrived  map[int64]int
	millis   []float64
}

func newStopwatch(s bench.Stream, key func(bench.Bid) int64, rate int, warmUp time.Duration) *stopwatch {
	w := &stopwatch{
		schedule: schedule{perTick: rate / ticksPerSecond}, to: s.Size,
		records: map[int64][]int32{}, arrived: map[int64]int{},
	}
	w.from = max(w.perTick, int(warmUp.Seconds()*float64(rate)))
	var position int32
	for bid := range s.All() {
		w.records[key(bid)] = append(w.records[key(bid)], position)
		position++
	}
	return w
}

func (w *stopwatch) observe(key int64, count int, now time.Time) {
	records := w.records[key]
	for ; w.arrived[key] < min(count, len(records)); w.arrived[key]++ {
		if position := int(records[w.arrived[key]]); position >= w.from && position < w.to {
			w.millis = append(w.millis, 1000*now.Sub(w.due(position)).Seconds())
		}
	}
}

func measureLatency(ctx context.Context, l *lab, j job) (f figures, err error) {
	s := j.stream(int((j.Sizes.WarmUp + j.Sizes.Duration).Seconds() * float64(j.Sizes.Rate)))
	watch := newStopwatch(s, bench.FieldOf[j.workload().Key[0]], j.Sizes.Rate, j.Sizes.WarmUp)
	err = l.try(ctx, j, "", func(ctx context.Context, t *trial) error {
		share, err := t.runAtRate(ctx, s, watch)
		if err != nil {
			return err
		}
		slices.Sort(watch.millis)
		f = figures{
			latencyMedian: quantile(watch.millis, 0.5), latencyP99: quantile(watch.millis, 0.99), latencyMax: quantile(watch.millis, 1),
			coreShare: share,
		}
		return nil
	})
	return f, err
}

// runAtRate returns the percentage of a core that the engine used, warm-up included.
func (t *trial) runAtRate(ctx context.Context, s bench.Stream, watch *stopwatch) (float64, error) {
	table, want := t.newTable(), t.lab.expectedTable(t.workload(), s)
	observe := func(r *kgo.Record) error {
		err := table.Apply(r.Key, r.Value)
		watch.observe(int64(table.Row[0]), int(table.Row[1]), time.Now())
		return err
	}
	if err := s.Shape.Produce(ctx, t.lab.client, t.input, bench.Bids(bench.Seed, watch.perTick)); err != nil {
		return 0, err
	}
	if err := t.start(ctx); err != nil {
		return 0, err
	}
	if err := t.await(ctx, observe, func() bool { return table.Rows > 0 }); err != nil {
		return 0, err
	}
	before, err := t.usage(ctx)
	if err != nil {
		return 0, err
	}

	watch.start = time.Now()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return t.feed(running, s, watch.schedule) })
	group.Go(func() error { return t.await(running, observe, func() bool { return table.Digest == want }) })
	if err := group.Wait(); err != nil {
		return 0, mismatch(err, table.Digest, want)
	}
	after, err := t.usage(ctx)
	return 100 * (after.cpu - before.cpu) / (after.elapsed - before.elapsed), err
}

func (t *trial) feed(ctx context.Context, s bench.Stream, plan schedule) error {
	producer, err := t.lab.newClient(kgo.ProducerLinger(2*time.Millisecond), kgo.MaxBufferedRecords(50_000))
	if err != nil {
		return err
	}
	defer producer.Close()
	return s.Shape.Produce(ctx, producer, t.input, func(yield func(bench.Bid) bool) {
		position := 0
		for bid := range s.All() {
			if position%plan.perTick == 0 {
				time.Sleep(time.Until(plan.due(position)))
			}
			if position++; position > plan.perTick && !yield(bid) {
				return
			}
		}
	})
}
