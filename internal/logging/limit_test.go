package logging

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatedWarningsAreCountedNotShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := slog.New(Limit(slog.NewTextHandler(&log, nil)))
		for range 5 {
			logger.With("task", 1).Warn("again")
			logger.Error("grave")
		}
		logger.Warn("other")
		time.Sleep(quietPeriod)
		logger.Warn("again")
		for text, want := range map[string]int{"msg=again": 2, "msg=again omitted=4": 1, "msg=grave": 5, "msg=other": 1} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q stands %d times, want %d, in\n%s", text, got, want, &log)
			}
		}
	})
}
