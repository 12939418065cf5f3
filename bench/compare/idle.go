package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const bidsBeforeIdle = 100_000

// measureIdle watches an engine that has caught up and still has windows open.
func measureIdle(ctx context.Context, l *lab, j job) (f figures, err error) {
	s := j.stream(bidsBeforeIdle)
	input, err := l.input(ctx, s)
	if err != nil {
		return nil, err
	}
	err = l.try(ctx, j, input, func(ctx context.Context, t *trial) error {
		if err := t.catchUp(ctx, s); err != nil {
			return err
		}
		before, err := t.totalsAfter(ctx, j.Sizes.WarmUp)
		if err != nil {
			return err
		}
		after, err := t.totalsAfter(ctx, j.Sizes.Duration)
		seconds := after.elapsed - before.elapsed
		f = figures{
			coreShare:      100 * (after.cpu - before.cpu) / seconds,
			kafkaPerSecond: (after.internalBytes - before.internalBytes) / seconds,
			diskPerSecond:  (after.diskBytes - before.diskBytes) / seconds,
		}
		return err
	})
	return f, err
}

// totalsAfter counts as internal all that an idle engine could write to: its
// output too, and Kafka's logs of offsets and transactions.
func (t *trial) totalsAfter(ctx context.Context, wait time.Duration) (u usage, err error) {
	select {
	case <-time.After(wait):
	case <-t.process.Exited():
		return u, fmt.Errorf("the engine ended: %s", t.process.State())
	case <-ctx.Done():
		return u, context.Cause(ctx)
	}
	if u, err = t.usage(ctx); err != nil {
		return u, err
	}
	u.internalBytes, err = t.lab.topicBytes(ctx, func(topic string) bool {
		return strings.HasPrefix(topic, t.name+"-") || strings.HasPrefix(topic, "__")
	})
	return u, err
}
