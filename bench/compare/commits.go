package main

import (
	"context"
	"time"

	"github.com/mullion/mullion/bench"
)

const (
	manyPartitions = 100
	// trickleInterval is short enough for the watermark to move in every commit.
	trickleInterval = 50 * time.Millisecond
)

// commitRates are what a pipeline with next to no input spends each second.
type commitRates struct{ cpu, brokerCPU, shuffleOffsets float64 }

// measureCommits takes the difference between a wide shuffle and a narrow one,
// which is the cost of the frames and markers that only report progress.
func measureCommits(ctx context.Context, l *lab, j job) (figures, error) {
	narrow, err := l.trickle(ctx, j, 1)
	if err != nil {
		return nil, err
	}
	wide, err := l.trickle(ctx, j, manyPartitions)
	if err != nil {
		return nil, err
	}
	offsets := wide.shuffleOffsets - narrow.shuffleOffsets
	f := figures{offsetsPerSecond: wide.shuffleOffsets, cpuPerOffset: 1e6 * (wide.cpu - narrow.cpu) / offsets}
	if l.cluster != nil {
		f[brokerPerOffset], f[brokerShareNarrow] = 1e6*(wide.brokerCPU-narrow.brokerCPU)/offsets, 100*narrow.brokerCPU
	}
	return f, nil
}

func (l *lab) trickle(ctx context.Context, j job, partitions int) (rates commitRates, err error) {
	j.Tuning.ShufflePartitions = partitions
	err = l.try(ctx, j, "", func(ctx context.Context, t *trial) error {
		if err := t.start(ctx); err != nil {
			return err
		}
		before, offsetsBefore, err := t.trickleFor(ctx, j.Sizes.WarmUp)
		if err != nil {
			return err
		}
		after, offsetsAfter, err := t.trickleFor(ctx, j.Sizes.Duration)
		seconds := after.elapsed - before.elapsed
		rates = commitRates{
			cpu: (after.cpu - before.cpu) / seconds, brokerCPU: (after.brokerCPU - before.brokerCPU) / seconds,
			shuffleOffsets: float64(offsetsAfter-offsetsBefore) / seconds,
		}
		return err
	})
	return rates, err
}

// trickleFor moves event time with the clock in every partition, and returns the totals at the end.
func (t *trial) trickleFor(ctx context.Context, duration time.Duration) (u usage, shuffleOffsets int64, err error) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(trickleInterval) {
		bids := bench.Stream{}.Closing(t.sinceStart().Milliseconds())
		if err := bench.Plain.Produce(ctx, t.lab.client, t.input, bids); err != nil {
			return u, 0, err
		}
	}
	if u, err = t.usage(ctx); err != nil {
		return u, 0, err
	}
	shuffleOffsets, err = t.lab.ends(ctx, t.name+"-shuffle-1")
	return u, shuffleOffsets, err
}
