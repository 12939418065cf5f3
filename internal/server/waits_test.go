package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/metrics"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
)

func partition(topic string, index int32, seconds int64, changes ...func(*Partition)) Partition {
	p := Partition{TaskStatus: cluster.TaskStatus{Topic: topic, Partition: index, Owner: "other", Offset: 10, End: new(int64(10)), Lag: new(int64(0))}}
	if topic != "in" {
		p.Stage = 1
	}
	if seconds > 0 {
		p.Watermark = new(time.UnixMilli(seconds*1000 - 1))
	}
	for _, change := range changes {
		change(&p)
	}
	return p
}

func idle(p *Partition)        { p.Idle = true }
func unowned(p *Partition)     { p.Owner = "" }
func unreachable(p *Partition) { p.End, p.Lag = nil, nil }
func lagging(p *Partition)     { p.End, p.Lag = new(int64(5010)), new(int64(5000)) }

func backPressured(p *Partition) { p.BackPressured = true }

func planOf(t *testing.T, step string) *plan.Plan {
	t.Helper()
	file := "name: p\nsource: {topics: [in], fields: {n: int}, time: {out_of_order: 0s}}\nsinks: [{topic: out, changelog: retract}]\nsteps: [" + step + "]"
	p, err := plan.Load("p.yaml", []byte(file), plan.Functions{})
	kafkatest.Must(t, err)
	return p
}

const (
	aggregate = "{aggregate: {select: {total: sum(n)}}}"
	window    = "{window: {tumbling: 1m, select: {total: sum(n)}}}"
)

func instanceOf(p *plan.Plan, survey func() ([]Partition, error)) Instance {
	return Instance{
		ID: func() string { return "own" }, Plan: p, Metrics: metrics.New(p), Ready: func() error { return nil },
		Survey: func(context.Context) ([]Partition, error) { return survey() },
	}
}

func statusOf(t *testing.T, h *statusHandler) (status Status) {
	t.Helper()
	response := httptest.NewRecorder()
	h.ServeHTTP(response, nil)
	kafkatest.Must(t, json.Unmarshal(response.Body.Bytes(), &status))
	return status
}

func TestWhyAWindowIsOpen(t *testing.T) {
	const (
		shuffle = "p-shuffle-1"
		after5  = "Windows that end after 00:05.000Z are still open, because "
		byClock = "{window: {tumbling: 1m, time: processing, select: {total: sum(n)}}}"
	)
	shuffled, ahead := partition(shuffle, 0, 5), partition("in", 0, 9)
	for _, c := range []struct {
		step       string
		partitions []Partition
		want       string
	}{
		{window, []Partition{ahead, partition("in", 1, 5), shuffled}, after5 + "event time in in partition 1 has reached only 00:05.000Z."},
		{window, []Partition{ahead, partition("in", 1, 0), partition(shuffle, 0, 0)}, "No window has closed yet, because in partition 1 has had no valid record"},
		{window, []Partition{ahead, partition("in", 1, 5, lagging), shuffled}, after5 + "in partition 1, on instance other, has a lag of 5,000."},
		{window, []Partition{ahead, partition("in", 1, 5, unreachable), shuffled}, after5 + "in partition 1 cannot be reached."},
		{window, []Partition{ahead, partition("in", 1, 5, lagging, backPressured), shuffled}, after5 + "in partition 1 is back pressured"},
		// A lag that holds nothing back is not the cause.
		{window, []Partition{partition("in", 0, 9, lagging), partition("in", 1, 5), partition(shuffle, 0, 5, lagging)}, "in partition 1 has reached"},
		{window, []Partition{partition("in", 0, 5), partition("in", 1, 5, lagging), shuffled}, "in partition 1, on instance"},
		// An idle partition follows the others, but only if a task moves it.
		{window, []Partition{ahead, partition("in", 1, 5, idle), shuffled}, "in partition 0 has reached"},
		{window, []Partition{ahead, partition("in", 1, 5, idle, unowned), shuffled}, after5 + "no instance is running in partition 1."},
		{window, []Partition{partition("in", 0, 5, idle), shuffled}, after5 + "every partition is idle, and only a newer record"},
		{window, []Partition{partition("in", 0, 0, idle), partition(shuffle, 0, 0)}, "because no partition has had a valid record."},
		{window, []Partition{ahead, partition(shuffle, 0, 9), partition(shuffle, 1, 5, lagging)}, after5 + "p-shuffle-1 partition 1, on instance"},
		{window, nil, "not in touch with Kafka"},
		{byClock, []Partition{ahead, shuffled}, "each closes when the clock reaches its end."},
		{byClock, []Partition{ahead, partition(shuffle, 0, 0, unowned)}, "overdue, because no instance is running p-shuffle-1 partition 0."},
		{"{window: {count: 3, select: {total: sum(n)}}}", nil, "never close"},
		{aggregate, nil, "has no window step"},
	} {
		h := newStatusHandler(instanceOf(planOf(t, c.step), func() ([]Partition, error) { return c.partitions, nil }))
		if got := strings.ReplaceAll(statusOf(t, h).Waits[0].Sentence, "1970-01-01T00:", ""); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSurveys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var surveys, offset int64
		var failure error
		h := newStatusHandler(instanceOf(planOf(t, window), func() ([]Partition, error) {
			surveys++
			source := partition("in", 0, 9, func(p *Partition) { p.Offset, p.End, p.Lag = offset, new(offset+3), new(int64(3)) })
			return []Partition{source, partition("p-shuffle-1", 0, 5)}, failure
		}))
		own := h.Metrics.Task("p-shuffle-1", 0)
		own.RestoreLeft(200)
		own.RestoreLeft(50)
		statusOf(t, h)
		if got := statusOf(t, h).Waits[0].Sentence; surveys != 1 || !strings.Contains(got, "restoring its state, and is 75% done") {
			t.Errorf("after %d surveys: %s", surveys, got)
		}

		// What has come since the last survey is no backlog.
		for _, gain := range []int64{3, 2, 100} {
			offset += gain
			time.Sleep(surveyInterval)
			if behind := statusOf(t, h).Partitions[0].Behind; behind != (gain < 3) {
				t.Errorf("after reading %d of 3, behind is %v", gain, behind)
			}
		}

		failure = errors.New("no broker")
		time.Sleep(surveyInterval)
		if s := statusOf(t, h); s.Trouble == "" || len(s.Partitions) != 1 || s.Partitions[0].Stage != 1 || s.Partitions[0].Restore.Done != 150 {
			t.Errorf("in an outage: %+v", s)
		}
	})
}
