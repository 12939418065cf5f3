// Package logging keeps repeated warnings from flooding a log, and a line of
// progress from mixing with it.
package logging

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	quietPeriod = 10 * time.Second
	// maxMessages is how many may be in their quiet period. Further ones share one.
	maxMessages = 1000
)

// Limit passes on a warning or an error at most once in ten seconds for each
// message. When those have passed, it writes the last that it left out, with
// the number of the others. Lower levels pass unchanged.
func Limit(handler slog.Handler) slog.Handler {
	return limited{Handler: handler, history: &history{quiet: map[string]*repeats{}}}
}

type limited struct {
	slog.Handler
	history *history
}

// history holds the messages that are in their quiet period.
type history struct {
	sync.Mutex
	quiet map[string]*repeats
}

type repeats struct {
	count   int
	last    slog.Record
	handler slog.Handler
}

func (l limited) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn && l.history.holdBack(l.Handler, r) {
		return nil
	}
	return l.Handler.Handle(ctx, r)
}

func (h *history) holdBack(handler slog.Handler, r slog.Record) bool {
	h.Lock()
	defer h.Unlock()
	message := r.Message
	if h.quiet[message] == nil && len(h.quiet) >= maxMessages {
		message = ""
	}
	if past := h.quiet[message]; past != nil {
		*past = repeats{count: past.count + 1, last: r.Clone(), handler: handler}
		return true
	}
	h.silence(message)
	return false
}

// silence starts a quiet period. The caller holds the lock.
func (h *history) silence(message string) {
	held := &repeats{}
	h.quiet[message] = held
	time.AfterFunc(quietPeriod, func() {
		h.Lock()
		if delete(h.quiet, message); held.count > 0 {
			h.silence(message)
		}
		h.Unlock()
		if held.count > 1 {
			held.last.AddAttrs(slog.Int("omitted", held.count-1))
		}
		if held.count > 0 {
			_ = held.handler.Handle(context.Background(), held.last) // slog drops this error too
		}
	})
}

func (l limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limited{Handler: l.Handler.WithAttrs(attrs), history: l.history}
}

func (l limited) WithGroup(name string) slog.Handler {
	return limited{Handler: l.Handler.WithGroup(name), history: l.history}
}
