package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/bench"
)

// measureCost takes the difference between two inputs, which leaves out
// start-up, warm-up and the wait for the last commit.
func measureCost(ctx context.Context, l *lab, j job) (figures, error) {
	small, err := l.consume(ctx, j, j.stream(j.Sizes.Small))
	if err != nil {
		return nil, err
	}
	large, err := l.consume(ctx, j, j.stream(j.Sizes.Large))
	if err != nil {
		return nil, err
	}
	records := float64(j.Sizes.Large - j.Sizes.Small)
	f := figures{cpuPerRecord: 1e6 * (large.cpu - small.cpu) / records, cpuSmall: small.cpu, cpuLarge: large.cpu, wallLarge: large.elapsed}
	if l.cluster != nil {
		f[brokerPerRecord] = 1e6 * (large.brokerCPU - small.brokerCPU) / records
	}
	if j.Engine != floor {
		f[internalPerRecord] = (large.internalBytes - small.internalBytes) / records
		f[diskPerRecord] = (large.diskBytes - small.diskBytes) / records
		f[peakSmall], f[peakLarge], f[peakGrowth] = small.peakMiB, large.peakMiB, 100*(large.peakMiB/small.peakMiB-1)
	}
	return f, nil
}

func (l *lab) consume(ctx context.Context, j job, s bench.Stream) (u usage, err error) {
	input, err := l.input(ctx, s)
	if err != nil {
		return u, err
	}
	err = l.try(ctx, j, input, func(ctx context.Context, t *trial) error {
		if j.Engine == floor {
			u, err = t.runFloor(ctx, s)
			return err
		}
		if err := t.catchUp(ctx, s); err != nil {
			return err
		}
		u, err = t.usage(ctx)
		return err
	})
	return u, err
}

// catchUp starts the engine, and returns once it has committed the right table.
func (t *trial) catchUp(ctx context.Context, s bench.Stream) error {
	table, want := t.newTable(), t.lab.expectedTable(t.workload(), s)
	apply := func(r *kgo.Record) error { return table.Apply(r.Key, r.Value) }
	if err := t.start(ctx); err != nil {
		return err
	}
	if t.needsSecondClosing() {
		if err := t.closeAfterGrace(ctx, s, apply); err != nil {
			return err
		}
	}
	err := t.await(ctx, apply, func() bool { return table.Digest == want })
	return mismatch(err, table.Digest, want)
}

// needsSecondClosing is true of windows that wait out -streams-grace.
func (t *trial) needsSecondClosing() bool {
	return t.Engine == streams && (t.Workload == "sliding" || t.Workload == "sessions")
}

// closeAfterGrace sends bids from past the grace period, but only once the input
// is consumed. Any sooner, they would make other partitions' last bids late.
func (t *trial) closeAfterGrace(ctx context.Context, s bench.Stream, each func(*kgo.Record) error) error {
	end, err := t.lab.ends(ctx, t.input)
	if err != nil {
		return err
	}
	consumed := func() bool {
		var sum int64
		offsets, _ := t.lab.admin.FetchOffsets(ctx, t.name) // The group may not exist yet.
		offsets.Each(func(o kadm.OffsetResponse) {
			if o.Topic == t.input {
				sum += o.At
			}
		})
		return sum == end
	}
	if err := t.await(ctx, each, consumed); err != nil {
		return err
	}
	return s.Shape.Produce(ctx, t.lab.client, t.closing(), s.Closing(t.Tuning.Grace.Milliseconds()))
}

func (t *trial) runFloor(ctx context.Context, s bench.Stream) (u usage, err error) {
	if err := t.start(ctx); err != nil {
		return u, err
	}
	select {
	case <-t.process.Exited():
	case <-ctx.Done():
		return u, context.Cause(ctx)
	}
	state := t.process.State()
	u.cpu, u.elapsed = (state.UserTime() + state.SystemTime()).Seconds(), t.sinceStart().Seconds()
	u.brokerCPU, err = t.lab.brokerCPU()
	u.brokerCPU -= t.brokerAtStart
	if want := strconv.FormatInt(t.workload().FieldSum(s), 10); strings.TrimSpace(t.process.Output()) != want {
		return u, fmt.Errorf("the floor did not print %s", want)
	}
	return u, err
}
