// Package logging keeps repeated warnings from flooding a log.
package logging

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	quietPeriod = 10 * time.Second
	maxMessages = 1000
)

// Limit passes on a warning at most once in ten seconds for each message, and
// then says how many it left out. Other levels pass unchanged.
func Limit(handler slog.Handler) slog.Handler {
	return limited{Handler: handler, history: &history{byMessage: map[string]repeats{}}}
}

type limited struct {
	slog.Handler
	history *history
}

type history struct {
	sync.Mutex
	byMessage map[string]repeats
}

type repeats struct {
	shown   time.Time
	omitted int
}

func (l limited) Handle(ctx context.Context, r slog.Record) error {
	if r.Level == slog.LevelWarn {
		omitted, show := l.history.note(r.Message, r.Time)
		if !show {
			return nil
		}
		if omitted > 0 {
			r = r.Clone()
			r.AddAttrs(slog.Int("omitted", omitted))
		}
	}
	return l.Handler.Handle(ctx, r)
}

func (h *history) note(message string, now time.Time) (omitted int, show bool) {
	h.Lock()
	defer h.Unlock()
	past, seen := h.byMessage[message]
	if seen && now.Sub(past.shown) < quietPeriod {
		past.omitted++
		h.byMessage[message] = past
		return 0, false
	}
	if len(h.byMessage) >= maxMessages {
		clear(h.byMessage)
	}
	h.byMessage[message] = repeats{shown: now}
	return past.omitted, true
}

func (l limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limited{Handler: l.Handler.WithAttrs(attrs), history: l.history}
}

func (l limited) WithGroup(name string) slog.Handler {
	return limited{Handler: l.Handler.WithGroup(name), history: l.history}
}
