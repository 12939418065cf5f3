package runtime

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mullion/mullion/internal/kafka"
)

const (
	// progressLogInterval is how often work that takes long is logged, where no terminal shows it.
	progressLogInterval = 10 * time.Second
	// progressInterval is how often the line on a terminal is renewed.
	progressInterval = 250 * time.Millisecond
	// minRateSample is how long work must have gone on for its rate to mean something.
	minRateSample = time.Second
)

// A meter measures work that counts offsets.
type meter struct {
	activity    string
	done, total int64
	// since is when the activity was first seen, with so much done.
	since time.Time
	base  int64
}

func (m *meter) read(activity string, done, total int64, now time.Time) {
	if activity != m.activity {
		m.since = now
		m.base = done
	}
	m.activity = activity
	m.done, m.total = done, total
}

// left estimates the time to the end, if it can.
func (m *meter) left(now time.Time) (time.Duration, bool) {
	elapsed := now.Sub(m.since)
	gained := m.done - m.base
	if elapsed < minRateSample || gained <= 0 {
		return 0, false
	}
	const longest = 1000 * time.Hour
	estimate := float64(elapsed) * float64(m.total-m.done) / float64(gained)
	return time.Duration(min(estimate, float64(longest))).Round(time.Second), true
}

func (m *meter) line(now time.Time) string {
	if m.total == 0 {
		return m.activity
	}
	line := fmt.Sprintf("%s: %d%% of %s offsets", m.activity, 100*m.done/m.total, humanize.Comma(m.total))
	if left, known := m.left(now); known {
		perSecond := float64(m.done-m.base) / now.Sub(m.since).Seconds()
		line += fmt.Sprintf(", %s/s, about %v left", humanize.Comma(int64(perSecond)), left)
	}
	return line
}

// showProgress reports on restores and, with StopAtEnd, on the way to the end.
func (s *session) showProgress() error {
	if s.options.Progress != nil {
		defer s.options.Progress("")
	}
	var m meter
	var logged time.Time
	restores := map[*task]bool{}
	for kafka.Sleep(s.ctx, progressInterval) {
		now := time.Now()
		activity, done, total := s.activity(restores)
		m.read(activity, done, total, now)
		switch {
		case s.options.Progress != nil:
			s.options.Progress(m.line(now))
		case activity != "" && now.Sub(m.since) >= progressLogInterval && now.Sub(logged) >= progressLogInterval:
			logged = now
			attrs := []any{"done", done, "offsets", total}
			if left, known := m.left(now); known {
				attrs = append(attrs, "left", left.String())
			}
			s.logger.Info(activity, attrs...)
		}
	}
	return nil
}

// activity says what the session is getting through, if anything. restores
// holds the tasks of the present restore, so that one which is done still counts.
func (s *session) activity(restores map[*task]bool) (name string, done, total int64) {
	tasks := s.heldTasks()
	restoring := false
	for _, t := range tasks {
		if !t.restored.Load() {
			restores[t] = true
			restoring = true
		}
		if gauges := t.gauges.Snapshot(); restores[t] {
			done += gauges.RestoreSize - gauges.RestoreLeft
			total += gauges.RestoreSize
		}
	}
	if restoring {
		return "restoring state", done, total
	}
	clear(restores)
	switch {
	case !s.options.StopAtEnd:
		return "", 0, 0
	case len(tasks) < len(s.inputs):
		return "waiting for all tasks", 0, 0
	}
	done, total = 0, 0
	for _, t := range tasks {
		if gauges, end := t.gauges.Snapshot(), t.end; t.input.IsSource() && end > gauges.First {
			done += min(gauges.Offset, end) - gauges.First
			total += end - gauges.First
		}
	}
	if done == total {
		return "the source is read; finishing the later steps", 0, 0
	}
	return "reading to the end", done, total
}
