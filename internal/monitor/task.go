package monitor

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mullion/mullion/record"
)

type taskGauges struct {
	lag, watermark, idle, paused, restoring, restoreLeft *prometheus.GaugeVec
	// timed is false if no step reads the watermark, which then stands still wherever it likes.
	timed bool
}

func (m *Metrics) newTaskGauges(timed bool) taskGauges {
	gauge := func(name, help string) *prometheus.GaugeVec { return m.gauge("task_"+name, help, "topic", "partition") }
	return taskGauges{
		timed:       timed,
		lag:         gauge("lag_offsets", "Offsets between the last commit and the end of the partition."),
		watermark:   gauge("watermark_seconds", "The committed watermark, in Unix time. Absent while there is none, or if no step reads it."),
		idle:        gauge("idle", "1 if the partition is idle."),
		paused:      gauge("paused", "1 if the partition is paused for running ahead."),
		restoring:   gauge("restoring", "1 until the task's state is restored."),
		restoreLeft: gauge("restore_remaining_offsets", "Changelog offsets that the restore has yet to read."),
	}
}

// A Task holds the gauges of one task. It is safe for concurrent use.
type Task struct {
	gauges taskGauges
	labels []string

	mu             sync.Mutex
	committed, end int64
	closed         bool
}

// Task adds the gauges of a task that is about to restore.
func (m *Metrics) Task(topic string, partition int32) *Task {
	t := &Task{gauges: m.tasks, labels: []string{topic, strconv.Itoa(int(partition))}, committed: -1}
	t.Restoring(true)
	t.Paused(false)
	return t
}

// Restoring notes whether the task restores.
func (t *Task) Restoring(on bool) { t.set(t.gauges.restoring, truth(on)) }

// RestoreLeft notes how many offsets the restore has yet to read.
func (t *Task) RestoreLeft(offsets int64) { t.set(t.gauges.restoreLeft, float64(offsets)) }

// Paused notes whether the task waits for slower partitions.
func (t *Task) Paused(on bool) { t.set(t.gauges.paused, truth(on)) }

// Progress notes what the task has committed.
func (t *Task) Progress(offset, watermark int64, idle bool) {
	t.set(t.gauges.idle, truth(idle))
	if t.gauges.timed && watermark != record.StartOfTime {
		t.set(t.gauges.watermark, float64(watermark)/1000)
	}
	t.raise(&t.committed, offset)
}

// End notes where the task's partition was seen to end.
func (t *Task) End(offset int64) { t.raise(&t.end, offset) }

func (t *Task) raise(bound *int64, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if offset <= *bound {
		return
	}
	*bound = offset
	if !t.closed && t.committed >= 0 {
		t.gauges.lag.WithLabelValues(t.labels...).Set(float64(max(t.end-t.committed, 0)))
	}
}

func (t *Task) set(gauge *prometheus.GaugeVec, value float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		gauge.WithLabelValues(t.labels...).Set(value)
	}
}

// Close removes the gauges, which are the next owner's to report.
func (t *Task) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	g := t.gauges
	for _, gauge := range []*prometheus.GaugeVec{g.lag, g.watermark, g.idle, g.paused, g.restoring, g.restoreLeft} {
		gauge.DeleteLabelValues(t.labels...)
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
