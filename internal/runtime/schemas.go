package runtime

import (
	"context"
	"time"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/registry"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/runtime/watermark"
)

// registerSinks runs once for an instance, after the checks that could refuse
// its file and before it joins the group.
func (s *session) registerSinks(ctx context.Context) (err error) {
	if s.registry == nil || s.binarySinks != nil {
		return nil
	}
	switch s.binarySinks, err = s.registry.Register(ctx, []registry.Source{s.plan.RegistrySource()}, s.plan.RegistrySinks()); {
	case err != nil && ctx.Err() == nil:
		return finalError{err}
	case err == nil && len(s.binarySinks) > 0:
		return s.inspect(ctx) // the wait may have been long
	}
	return err
}

// transcoder returns nil unless the task reads Avro or Protobuf.
func (t *task) transcoder() format.BinaryReader {
	if t.input.Task.Stage > 0 || !config.InRegistry(t.s.plan.Config.Source.Format) {
		return nil
	}
	t.schemas = t.s.registry.NewReader(t.s.plan.RegistrySource())
	return t.schemas
}

// awaitSchemas waits in the middle of a batch for the schemas of its next
// record. Meanwhile the task commits what it has done, and can be stopped.
func (t *task) awaitSchemas(r *kafka.Record) error {
	ctx, cancel := context.WithCancel(t.ctx)
	loaded := make(chan struct{})
	var failure error
	go func() {
		defer close(loaded)
		failure = t.schemas.Load(ctx, r)
	}()
	defer func() {
		cancel()
		<-loaded
	}()
	t.releaseTurn()
	// A partition that was idle until this record would let windows close without it.
	t.s.pacer.report(t, watermark.Partition{Watermark: t.engine.Watermark(), Behind: true})
	signal(t.s.committer.activity)
	for finished := loaded; finished != nil; {
		select {
		case <-finished:
			finished = nil
		case <-t.called:
		}
		now := time.Now()
		t.lastRecord = now
		t.gauges.End(t.cursor.Standing(now).End)
		if err := t.engine.Tick(now.UnixMilli()); err != nil {
			return t.broken(err)
		}
		if err := t.serve(now, false); err != nil {
			return t.broken(err)
		}
	}
	if failure != nil && t.ctx.Err() != nil {
		t.call(callStop) // which is on its way, but may not have come
		return t.broken(t.serve(time.Now(), false))
	}
	return t.broken(failure)
}
