package logging

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAreCountedNotShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := slog.New(Limit(slog.NewTextHandler(&log, nil)))
		expect := func(counts map[string]int) {
			t.Helper()
			synctest.Wait()
			for text, want := range counts {
				if got := strings.Count(log.String(), text); got != want {
					t.Errorf("%q stands %d times, want %d, in\n%.2000s", text, got, want, &log)
				}
			}
			log.Reset()
		}
		for i := range 5 {
			logger.With("task", i).Warn("again")
			logger.Error("grave")
			logger.Info("routine")
		}
		logger.Warn("once")
		expect(map[string]int{"msg=again": 1, "msg=grave": 1, "msg=routine": 5, "msg=once": 1})

		// A burst is accounted for although nothing follows it.
		time.Sleep(quietPeriod)
		expect(map[string]int{"msg=again task=4 omitted=3\n": 1, "msg=grave omitted=3\n": 1, "msg=once": 0})
		logger.Warn("again")
		logger.Warn("once")
		expect(map[string]int{"msg=again": 0, "msg=once": 1})
		time.Sleep(3 * quietPeriod)
		expect(map[string]int{"msg=again\n": 1, "\n": 1})

		for i := range 3 * maxMessages {
			logger.Warn(fmt.Sprint("key", i))
		}
		time.Sleep(3 * quietPeriod)
		expect(map[string]int{"msg=key": maxMessages + 2, fmt.Sprint("omitted=", 2*maxMessages-2): 1})
	})
}
