// Package runtime runs a plan on Kafka, exactly once.
//
// An instance lives through sessions. A session is one membership of the
// group, one transactional producer and the tasks that the group assigns. Each
// task has a goroutine, and hands its frozen epochs to the one committer.
//
// There is one way to recover. Whatever goes wrong, the session ends and all
// memory is discarded, because the outcome of the last commit may be unknown.
// The next session learns it from the changelog. Only errors that it would
// meet again end the instance.
package runtime

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/registry"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/statedir"
	"github.com/mullion/mullion/internal/server"
)

// Options say how to run, beyond what the plan's Config says.
type Options struct {
	// StopAtEnd ends the run once all that the source held at its start is committed.
	StopAtEnd bool
	// Flush, with StopAtEnd, first closes all event-time windows, which finishes the pipeline.
	Flush bool
	// Logger defaults to none.
	Logger *slog.Logger
	// Progress, if set, gets a line on work that takes long, in place of the log. An empty one ends it.
	Progress func(line string)
}

// An instance is what outlives sessions.
type instance struct {
	Options
	plan    *plan.Plan
	dir     *statedir.Dir
	metrics *server.Metrics
	size    epochSize
	// current is nil between sessions.
	current atomic.Pointer[session]
	// storeFailed gets the error after which Pebble cannot even be closed.
	storeFailed chan error

	// registry is nil if the file names none. binarySinks is nil until their schemas are registered.
	registry    *registry.Client
	binarySinks map[*format.Sink]*format.Sink

	reached bool // a broker has answered once
	// identity is the id of the pipeline's identity, from the first session on.
	identity string
	// ends holds, with StopAtEnd, where each source partition is read to.
	ends    map[string][]int64
	strikes strikes
}

// Run runs the plan until ctx ends, and then commits once more and returns nil.
// It waits out any outage of the brokers, except at its start. An empty
// http.listen serves nothing.
func Run(ctx context.Context, p *plan.Plan, o Options) error {
	if o.Flush && !o.StopAtEnd {
		return errors.New("a flush needs stop-at-end")
	}
	return newInstance(p, o).run(ctx)
}

func newInstance(p *plan.Plan, o Options) *instance {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return &instance{Options: o, plan: p, metrics: server.NewMetrics(p), storeFailed: make(chan error, 1), strikes: strikes{}}
}

func (in *instance) run(ctx context.Context) (err error) {
	p := in.plan
	if p.Config.SchemaRegistry.URL != "" {
		if in.registry, err = registry.NewClient(&p.Config.SchemaRegistry, in.Logger); err != nil {
			return err
		}
		defer in.registry.Close()
	}
	path, err := statedir.Path(p.Config)
	if err != nil {
		return err
	}
	if in.dir, err = statedir.Open(path, p.Config.Name); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.dir.Close()) }()
	if p.Config.HTTP.Listen != "" {
		server, err := in.serve()
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }()
		in.Logger.Info("listening", "address", server.Address)
	}
	done := make(chan error, 1)
	go func() { done <- in.supervise(ctx) }()
	select {
	case err = <-done:
	case err = <-in.storeFailed:
	}
	return in.explain(err)
}

// supervise runs one session after another.
func (in *instance) supervise(ctx context.Context) error {
	for failures := 0; ; failures++ {
		began := time.Now()
		err := in.runSession(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil && !isFinal(err) {
			if !errors.Is(err, context.Canceled) {
				in.Logger.Warn("stopped without a last commit; that work will be redone", "error", err)
			}
			return nil
		}
		if final := in.prepareRecovery(err); final != nil {
			return final
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		pause := kafka.Backoff(failures + 3)
		in.metrics.Recoveries.Inc()
		in.Logger.Warn("recovering from the last commit", "cause", err, "in", pause.Round(time.Millisecond))
		if !kafka.Sleep(ctx, pause) {
			return nil
		}
	}
}

func (in *instance) ready() error {
	if s := in.current.Load(); s != nil {
		return s.ready()
	}
	return errors.New("connecting to Kafka")
}

func (in *instance) id() string { return cmp.Or(in.plan.Config.Kafka.InstanceID, in.dir.Instance()) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
