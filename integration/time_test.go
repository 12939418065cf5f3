package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestSlowestPartitionSetsTheWatermarkAcrossRestarts(t *testing.T) {
	p := setUp(t, 2, windowTotals("idle_after: 24h")+fixedID)
	in := p.Instance()
	p.Send("in", 0, event("ann", 1, 1), event("bob", 0, 3600))
	in.RunToEnd()
	out := p.Table("out")
	out.Expect(rig.Rows{})

	// Partition 0 is silent from here on, so only a restored watermark lets windows close.
	in.LoseDisk()
	p.Send("in", 1, event("ann", 2, 2), event("ann", 4, 15))
	in.RunToEnd()
	out.Expect(rig.RowsOf(windowTotal("ann", 0, 3)))

	for n, loseDisk := range []bool{false, true} {
		if loseDisk {
			in.LoseDisk()
		}
		p.Send("in", n, event("ann", 8, 3))
		in.RunToEnd()
		p.AwaitRecords("late", n+1)
		out.Expect(rig.RowsOf(windowTotal("ann", 0, 3)))
	}
}

func TestIdlePartitionsFollowTheOthers(t *testing.T) {
	for name, instances := range map[string]int{"one instance": 1, "three instances": 3} {
		t.Run(name, func(t *testing.T) {
			p := setUp(t, 3, windowTotals("idle_after: 1s"))
			// Partition 1 falls silent, and partition 2 has never had a record.
			p.Send("in", 1, event("ann", 1, 1))
			p.Send("in", 0, event("ann", 2, 2))
			for range instances {
				p.Start()
			}
			p.AwaitMembers(instances)
			p.Send("in", 0, event("ann", 4, 15))
			out, want := p.Table("out"), rig.RowsOf(windowTotal("ann", 0, 3))
			out.Await(want)

			// Without advance_when_idle the watermark stays at the highest, so this is on time.
			p.Send("in", 0, event("ann", 8, 19.9))
			p.Outlast(2500 * time.Millisecond)
			p.Send("in", 2, event("ann", 16, 19.9), event("ann", 32, 3), event("ann", 0, 25))
			want.Add(windowTotal("ann", 10, 28))
			out.Await(want)
			p.Table("late").Await(rig.RowsOf(event("ann", 32, 3)))
		})
	}
}

func TestAdvanceWhenIdleClosesTheLastWindow(t *testing.T) {
	p := setUp(t, 2, windowTotals("idle_after: 500ms, advance_when_idle: true"))
	p.Send("in", 0, event("ann", 1, 1), event("ann", 2, 9))
	p.Start()
	p.Table("out").Await(rig.RowsOf(windowTotal("ann", 0, 3)))
}

func TestPartitionThatCannotBeReadIsNeverIdle(t *testing.T) {
	for name, hinder := range map[string]func(*proxy.Proxy){
		"lagging":     func(network *proxy.Proxy) { network.Apply(proxy.Hold, kmsg.Fetch) },
		"unreachable": func(network *proxy.Proxy) { network.Apply(proxy.Refuse) },
	} {
		t.Run(name, func(t *testing.T) {
			p := setUp(t, 1, windowTotals("idle_after: 2s, advance_when_idle: true"))
			in := p.Instance()
			network := in.Proxy()
			in.Start()
			in.AwaitReady()
			p.Send("in", 0, event("ann", 1, 9.9))
			p.AwaitConsumed("in")
			hinder(network)
			network.Cut()
			p.Send("in", 0, event("ann", 2, 9.9))

			// Taken for idle, it would have its window closed by the clock.
			p.Outlast(5 * time.Second)
			network.SetRule(nil)
			if got := p.AwaitRecords("out", 1)[0].Value; !strings.Contains(string(got), `"total":3`) {
				t.Errorf("the window closed as %s", got)
			}
		})
	}
}

func TestPartitionFarAheadWaitsForOneOnAnotherInstance(t *testing.T) {
	const records = 30_000
	p := setUp(t, 4, windowTotals("idle_after: 24h")+`
shuffle: {partitions: 1}
kafka: {brokers: ["$BROKERS"], session_timeout: 6s, instance_id: "${POD:-status}"}`)
	ahead, behind := p.Instance(), p.Instance()
	network := behind.Proxy()
	ahead.Env, behind.Env = []string{"POD=ahead"}, []string{"POD=behind"}
	ahead.Start()
	ahead.AwaitReady() // It has seen every partition empty by the time it gives some up.
	behind.Start()
	var tasks []partitionStatus
	p.Until("both instances to have their tasks", func() bool {
		tasks = status(p).Tasks
		// The backlog must be there before the partitions ahead are read, so it is sent first.
		slices.SortFunc(tasks, func(a, b partitionStatus) int { return strings.Compare(b.Owner, a.Owner) })
		return len(tasks) > 0 && tasks[0].Owner == "behind" && tasks[len(tasks)-1].Owner == "ahead"
	})
	ahead.AwaitReady()
	behind.AwaitReady()
	network.Apply(proxy.Hold, kmsg.Fetch)
	network.Cut()

	// The partitions that start behind end far ahead, so each instance waits in turn.
	sums := map[int]int{}
	var paused []int32
	for _, task := range tasks {
		if task.Stage > 0 {
			continue
		}
		first, step := 0, 2
		if strings.Contains(task.Owner, "ahead") {
			first, step, paused = 7200, 1, append(paused, task.Partition)
		}
		var values []string
		for i := range records {
			seconds := first + i*step
			sums[seconds-seconds%10]++
			values = append(values, event("ann", 1, float64(seconds)))
		}
		p.Send("in", int(task.Partition), append(values, event("ann", 0, 100_000))...)
	}
	p.Until("the partitions ahead to pause", func() bool { return len(paused) > 0 && int(ahead.Metric("mullion_task_paused")) == len(paused) })
	p.Outlast(time.Second)
	for partition, offset := range p.Committed("in") {
		if offset >= records {
			t.Errorf("partition %d was read to its end", partition)
		}
	}

	network.SetRule(nil)
	want := rig.Rows{}
	for start, n := range sums {
		want.Add(windowTotal("ann", float64(start), n))
	}
	p.Table("out").Await(want)
}
