package integration

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestFullDiskEndsTheProcessAndLosesNothing(t *testing.T) {
	const users = 400
	p := setUp(t, 1, `
source:
  topics: [$NAME-in]
  fields: {user: string, n: int, text: string}
steps:
  - aggregate: {group_by: [user], select: {total: sum(n), text: max(text)}}
  - keep: [user, total]`+retractSink)
	in := p.Instance()
	rig.Must(t, os.Mkdir(in.StateDir, 0o755))
	if err := syscall.Mount("tmpfs", in.StateDir, "tmpfs", 0, "size=2m"); err != nil {
		t.Skipf("this test needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { rig.Must(t, syscall.Unmount(in.StateDir, syscall.MNT_DETACH)) })

	var values []string
	for user := range users {
		values = append(values, fmt.Sprintf(`{"user":"u%d","n":1,"text":%q}`, user, noise(10_000)))
	}
	p.Send("in", 0, values...)
	in.Run().Expect(1, in.StateDir, "full|no space")

	rig.Must(t, syscall.Mount("", in.StateDir, "", syscall.MS_REMOUNT, "size=128m"))
	p.Send("in", 0, manyUsers(users, 2)...)
	in.RunToEnd()
	p.Table("out").Expect(manyTotals(users, 3))
}

// The input is larger than the memory allowed, and each record gives a result as large.
func TestBrokerThatTakesNoWritesCausesBackPressure(t *testing.T) {
	const records, size, stateMemory = 4000, 75_000, 32
	p := setUp(t, 4, `
source:
  topics: [$NAME-in]
  fields: {n: int, text: string}
sinks: [{topic: $NAME-out}]`)
	in := p.Instance()
	network := in.Proxy()
	in.RunToEnd()
	text := strings.Repeat(noise(500), size/500) // It costs the broker little.
	for batch := range records / 100 {
		var values []string
		for n := range 100 {
			values = append(values, fmt.Sprintf(`{"n":%d,"text":"%s"}`, batch*100+n, text))
		}
		p.Send("in", batch%4, values...)
	}

	writes := network.Apply(proxy.Hold, kmsg.Produce)
	in.Start()
	p.Until("a write", func() bool { return writes.Load() > 0 })
	p.Outlast(4 * time.Second)
	network.SetRule(nil)
	p.AwaitConsumed("in")
	in.ExpectBoundedMemory(stateMemory)

	seen := map[string]int{}
	p.Reader("out").Drain(func(record *kgo.Record) {
		n, _, _ := bytes.Cut(record.Value, []byte(","))
		seen[string(n)]++
	})
	if len(seen) != records || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
		t.Errorf("%d of %d records came, or some twice", len(seen), records)
	}
}
