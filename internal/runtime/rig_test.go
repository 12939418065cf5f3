package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
)

// tick is how often a task without input wakes.
const tick = 250 * time.Millisecond

const head = `
name: p
commit_interval: 10ms
shuffle: {partitions: 2}
state: {memory: 8MiB}
kafka: {session_timeout: 6s}
sinks: [{topic: out, changelog: retract}]
`

// counting emits every change of a count, so a lost or doubled record breaks the chain of its user.
const counting = head + `
source: {topics: [in], fields: {user: string}}
steps:
  - aggregate: {group_by: [user], emit: every_change, select: {n: count()}}
`

// windowed counts per user and second. Its argument is more keys of source.time.
func windowed(time string) string {
	return head + `
source:
  topics: [in]
  fields: {user: string, ts: timestamp}
  time: {field: ts, out_of_order: 0s, ` + time + `}
steps:
  - window: {group_by: [user], tumbling: 1s, select: {n: count()}}
`
}

// A rig is a cluster with a source of two partitions.
type rig struct {
	*kafkatest.Cluster
	t    *testing.T
	sent map[string]int
}

func newRig(t *testing.T, opts ...kfake.Opt) *rig {
	t.Parallel()
	return &rig{kafkatest.New(t, append(opts, kfake.SeedTopics(2, "in"), kfake.DefaultNumPartitions(1))...), t,
		map[string]int{}}
}

// send writes n records of five users to each partition.
func (r *rig) send(n int) {
	for partition := range int32(2) {
		values := make([]string, n)
		for i := range values {
			user := fmt.Sprint("u", i%5)
			values[i] = fmt.Sprintf(`{"user":%q}`, user)
			r.sent[user]++
		}
		r.Produce("in", partition, values...)
	}
}

// sendAt writes a record of one user for each time, in milliseconds after a fixed day.
func (r *rig) sendAt(partition int32, times ...int) {
	values := make([]string, len(times))
	for i, millis := range times {
		values[i] = fmt.Sprintf(`{"user":"u","ts":%d}`, int64(day)+int64(millis))
	}
	r.Produce("in", partition, values...)
}

const day = 1_699_920_000_000

// awaitCounts waits until the output of counting has all that was sent, and fails at once if it has anything twice.
func (r *rig) awaitCounts() {
	r.t.Helper()
	kafkatest.Eventually(r.t, func() error {
		counts := map[string]int{}
		for _, value := range r.Committed("out") {
			var row struct {
				Op, User string
				N        int
			}
			kafkatest.Must(r.t, json.Unmarshal([]byte(value), &row))
			if row.Op != "-U" {
				counts[row.User]++
			}
			if row.N != counts[row.User] || row.N > r.sent[row.User] {
				r.t.Fatalf("%s comes where the count is %d, of %d sent", value, counts[row.User], r.sent[row.User])
			}
		}
		if !maps.Equal(counts, r.sent) {
			return fmt.Errorf("counted %v, sent %v", counts, r.sent)
		}
		return nil
	})
}

func (r *rig) awaitResults(n int) {
	r.t.Helper()
	kafkatest.Eventually(r.t, func() error {
		if got := r.Committed("out"); len(got) != n {
			return fmt.Errorf("got %d results, want %d: %.200q", len(got), n, got)
		}
		return nil
	})
}

// observe counts the requests of some kinds.
func (r *rig) observe(keys ...kmsg.Key) *kfake.FaultHandle {
	return r.Fault(kfake.Fault{Keys: keys, Observe: true, Count: -1})
}

// A process is a running instance.
type process struct {
	*Instance
	t      *testing.T
	cancel context.CancelFunc
	// wait returns what Run did.
	wait func() error
}

// start runs a plan. adjust may change the instance first.
func (r *rig) start(p *physical.Plan, o Options, adjust ...func(*Instance)) *process {
	o.Logger = slog.New(slog.NewTextHandler(r.t.Output(), nil))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	in, done := newInstance(p, o), make(chan error, 1)
	for _, change := range adjust {
		change(in)
	}
	go func() { done <- in.run(ctx) }()
	running := &process{in, r.t, cancel, sync.OnceValue(func() error { return <-done })}
	r.t.Cleanup(func() {
		cancel()
		_ = running.wait() // a test that cares has looked
	})
	return running
}

// runToEnd runs a plan with --stop-at-end.
func (r *rig) runToEnd(p *physical.Plan) *process {
	r.t.Helper()
	running := r.start(p, Options{StopAtEnd: true})
	kafkatest.Must(r.t, running.wait())
	return running
}

func (p *process) stop() {
	p.t.Helper()
	p.cancel()
	kafkatest.Must(p.t, p.wait())
}

func (p *process) awaitTasks(n int) {
	p.t.Helper()
	kafkatest.Eventually(p.t, func() error {
		if s := p.current.Load(); s != nil && len(s.heldTasks()) != n {
			return fmt.Errorf("holds %d tasks, want %d", len(s.heldTasks()), n)
		}
		return p.Ready()
	})
}

func (p *process) recoveries() float64 { return testutil.ToFloat64(p.metrics.Recoveries) }
func (p *process) restored() float64   { return testutil.ToFloat64(p.metrics.RestoredRecords) }
