package metrics

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mullion/mullion/windowing"
)

// A function that makes names from its rows must not make series without end.
// Names beyond the limit share one.
const (
	maxUserNames = 200
	overflowName = "_other"
)

type userSeries struct {
	counters *prometheus.CounterVec
	gauges   *prometheus.GaugeVec

	mu    sync.Mutex
	names map[string]bool
}

func (m *Metrics) newUserSeries() *userSeries {
	return &userSeries{
		counters: m.counter("user_events_total", "Counters of users' functions.", "step", "name"),
		gauges:   m.gauge("user_value", "Gauges of users' functions.", "step", "name"),
		names:    map[string]bool{},
	}
}

func (u *userSeries) admit(name string) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	name = strings.Clone(strings.ToValidUTF8(name, "?"))
	if !u.names[name] && len(u.names) >= maxUserNames {
		return overflowName
	}
	u.names[name] = true
	return name
}

// User returns the metrics of the user's functions in a step.
func (m *Metrics) User(step string) windowing.Metrics { return userMetrics{m.user, step} }

type userMetrics struct {
	*userSeries
	step string
}

func (u userMetrics) Counter(name string) windowing.Counter {
	return u.counters.WithLabelValues(u.step, u.admit(name))
}

func (u userMetrics) Gauge(name string) windowing.Gauge {
	return u.gauges.WithLabelValues(u.step, u.admit(name))
}
