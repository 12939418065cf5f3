package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/commit"
	"github.com/mullion/mullion/statestore"
)

const (
	setupTimeout = time.Minute
	// stopTimeout bounds the last commit. It is within Kubernetes's default grace period.
	stopTimeout = 20 * time.Second
)

// errEnded is the cause with which a session ends when nothing went wrong.
var errEnded = errors.New("the session has ended")

// A session is the instance's work between two failures.
type session struct {
	*instance
	// ctx ends with the session. The first cause given to fail is the reason.
	ctx  context.Context
	fail context.CancelCauseFunc

	cluster   *cluster.Cluster
	view      *cluster.View
	inputs    map[cluster.Partition]cluster.Input
	maxBytes  map[string]int
	db        *statestore.DB
	member    commit.Member
	consumer  *kgo.Client
	committer *committer
	pacer     *pacer
	// These bound how many restores, and how many running tasks, hold a decoded batch.
	restoreTurns, batchTurns chan struct{}
	// reassigned tells the finisher of a rebalance.
	reassigned  chan struct{}
	running     sync.WaitGroup
	trimWarning sync.Once
	// reads is what the metrics have of the DB's counts. It belongs to keepUp.
	reads statestore.Reads

	mu       sync.Mutex
	tasks    map[cluster.Partition]*task
	joined   bool
	stopping bool
}

// runSession returns nil if ctx ended or the input did, and all is committed.
func (in *instance) runSession(ctx context.Context) (err error) {
	s := &session{
		instance: in, tasks: map[cluster.Partition]*task{},
		restoreTurns: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)), reassigned: make(chan struct{}, 1),
		// Enough for all cores, and that a few slow tasks leave turns for the rest.
		batchTurns: make(chan struct{}, runtime.GOMAXPROCS(0)+6),
	}
	// Not a child of ctx, whose end must leave time for a last commit.
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer s.fail(errEnded)
	defer s.survivePebble()

	if s.cluster, err = cluster.Connect(ctx, in.plan, in.Logger); err != nil {
		return err
	}
	defer s.cluster.Close()
	defer func() { err = s.cluster.Explain(ctx, err) }()
	in.reached = true
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if err := s.registerSinks(ctx); err != nil {
		return err
	}
	if s.db, err = s.openStore(); err != nil {
		return err
	}
	producer, err := s.establish(ctx)
	if err == nil {
		err = s.work(ctx, producer)
		producer.Close()
	}
	return errors.Join(err, s.db.Close())
}

// inspect makes every check that can refuse, before anything is touched.
func (s *session) inspect(ctx context.Context) (err error) {
	if err := s.dir.Check(s.cluster.ID); err != nil {
		return finalError{err}
	}
	if s.view, err = s.verify(ctx); err != nil {
		return err
	}
	return s.cluster.CheckRetained(ctx, s.view)
}

// verify returns how the pipeline stands now, if this instance may run it.
func (s *session) verify(ctx context.Context) (*cluster.View, error) {
	view, err := s.cluster.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	if s.identity != "" && (view.Identity == nil || view.Identity.ID != s.identity) {
		return nil, &cluster.RefusalError{
			Cause:  "the pipeline was reset, or its topic " + s.plan.MetaTopic() + " was replaced, while this instance ran",
			WayOut: "Start the instance again",
		}
	}
	// This very run may have recorded its flush as done, and then lost the answer.
	if s.Flush && s.ends != nil {
		return view, nil
	}
	return view, view.CheckFlush(s.Flush)
}

// establish creates what is missing, and takes over the transactional id.
func (s *session) establish(ctx context.Context) (producer *commit.Producer, err error) {
	if err := s.dir.Claim(s.cluster.ID); err != nil {
		return nil, err
	}
	if s.view, err = s.cluster.Establish(ctx, s.view); err != nil {
		return nil, err
	}
	if s.identity == "" {
		for _, warning := range s.view.Warnings() {
			s.Logger.Warn(warning)
		}
	}
	s.identity = s.view.Identity.ID
	s.inputs, s.maxBytes = map[cluster.Partition]cluster.Input{}, map[string]int{}
	for _, input := range s.view.Inputs() {
		s.inputs[input.Partition] = input
	}
	for name, topic := range s.view.Topics {
		s.maxBytes[name] = topic.MaxRecordBytes()
	}

	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	if err := s.fixEnds(ctx); err != nil {
		return nil, err
	}
	version, err := s.cluster.TransactionVersion(ctx)
	if err != nil {
		return nil, err
	}
	return commit.NewProducer(ctx, commit.Options{
		Plan: s.plan, Cluster: s.cluster, Topics: s.view.Topics, Instance: s.id(), TransactionVersion: version, Member: &s.member,
	})
}

// work joins the group, and returns when the session's goroutines have ended.
func (s *session) work(ctx context.Context, producer *commit.Producer) (err error) {
	s.committer, s.pacer = newCommitter(s, producer), newPacer(s)
	if s.consumer, err = s.join(); err != nil {
		return err
	}
	s.current.Store(s)
	defer s.current.Store(nil)
	s.Logger.Info("joining the group", "group", s.plan.Config.Name, "instance", s.id())
	s.spawn(s.committer.run)
	s.spawn(s.pacer.run)
	s.spawn(s.keepUp)
	s.spawn(s.showProgress)
	finished := make(chan struct{})
	if s.StopAtEnd {
		s.spawn(func() error { return s.finish(finished) })
	}

	select {
	case <-s.ctx.Done():
	case <-ctx.Done():
		s.Logger.Info("stopping")
		if s.StopAtEnd {
			s.Logger.Warn("interrupted before the end of the input; run again to go on")
		}
		s.stop()
	case <-finished:
		s.stop()
	}
	s.consumer.Close()
	s.running.Wait()
	return s.outcome(finished)
}

func (s *session) outcome(finished <-chan struct{}) error {
	select {
	case <-finished:
		if err := s.cluster.Dismiss(context.WithoutCancel(s.ctx), s.id()); err != nil {
			s.Logger.Warn("could not leave the group; the next run may have to wait for the session timeout", "error", err)
		}
		if err := context.Cause(s.ctx); isFinal(err) {
			return err
		}
		return nil
	default:
	}
	if err := context.Cause(s.ctx); !errors.Is(err, errEnded) {
		return err
	}
	return nil
}

// spawn runs a part of the session, whose error ends the whole.
func (s *session) spawn(part func() error) {
	s.running.Go(func() {
		defer s.survivePebble()
		if err := part(); err != nil {
			s.fail(err)
		}
	})
}

// stop commits what the tasks have done, and ends the session.
func (s *session) stop() {
	timeout := time.AfterFunc(stopTimeout, func() { s.fail(fmt.Errorf("the last commit took more than %v", stopTimeout)) })
	defer timeout.Stop()
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	stopTasks(s.heldTasks())
	s.trimShuffles()
	s.fail(errEnded)
}

func (s *session) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	restoring := 0
	for _, t := range s.tasks {
		if !t.restored.Load() {
			restoring++
		}
	}
	switch {
	case s.stopping || s.ctx.Err() != nil:
		return errors.New("stopping, or recovering from a failure")
	case !s.joined:
		return errors.New("joining the group")
	case restoring > 0:
		return fmt.Errorf("restoring %d of %d tasks", restoring, len(s.tasks))
	}
	return nil
}
