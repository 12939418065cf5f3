package runtime

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

const copying = head + "source: {topics: [in], fields: {user: string}}"

// sendLarge writes a value to partition 0 as one batch.
func (r *rig) sendLarge(value string, codec kgo.CompressionCodec) {
	client := r.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(32<<20))
	kafkatest.Must(r.t, client.ProduceSync(r.t.Context(), &kgo.Record{Topic: "in", Value: []byte(value)}).FirstErr())
}

func TestOnlyLargeBatchesWaitForAPermitAndTheyWaitQuietly(t *testing.T) {
	r := newRig(t)
	p := r.start(r.Plan(copying), Options{})
	r.send(1)
	r.awaitResults(2)
	s := p.current.Load()
	permits := s.env.batchPermits[0]
	for range cap(permits) {
		permits <- struct{}{}
	}
	r.sendLarge(fmt.Sprintf(`{"user":%q}`, noise(largeBatch)), kgo.NoCompression())
	r.Produce("in", 1, `{"user":"small"}`)

	r.awaitResults(3)
	began, before := time.Now(), s.env.committer.Rounds()
	time.Sleep(2 * tick)
	if n := s.env.committer.Rounds() - before; n > int(time.Since(began)/tick)+5 {
		t.Errorf("there were %d rounds with nothing to commit", n)
	}
	if out := r.Committed("out"); len(out) != 3 {
		t.Fatalf("with no permit free, the results are %.20q", out)
	}
	<-permits
	r.awaitResults(4)

	permits <- struct{}{}
	r.send(1)
	r.awaitResults(5)
	p.stop()
}

func TestRecordsThatComeDuringALongFiringAreNotFromTheFuture(t *testing.T) {
	r := newRig(t)
	firing, proceed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(firing); <-proceed })
	r.Functions.Windows = map[string]windowing.FunctionFactory{
		"slow": func(setup windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
			return windowing.WindowFunc[record.Row](func(_ record.Row, _ windowing.Window, rows iter.Seq[record.Row],
				out windowing.Collector) (err error) {
				hold()
				for row := range rows {
					err = errors.Join(err, out.Collect(row))
				}
				return err
			}), setup.Input, nil
		},
	}
	r.start(r.Plan(head+`
source: {topics: [in], fields: {user: string}, partitioned_by: [user], time: {max_future: 10ms}}
errors: {on_bad_record: fail}
steps:
  - window: {group_by: [user], tumbling: 100ms, time: processing, apply: {function: slow}}
`), Options{})
	r.Produce("in", 0, `{"user":"a"}`)
	<-firing
	time.Sleep(tick)
	r.Produce("in", 0, `{"user":"b"}`)
	time.Sleep(tick) // for the fetch
	close(proceed)
	r.awaitResults(2)
}

// A small compressed record can hold a key that no changelog record could. Such a record is a bad one.
func TestAHugeKeyStopsNothing(t *testing.T) {
	r := newRig(t)
	const file = head + `
source: {topics: [in], changelog: retract, fields: {user: string}}
steps:
  - aggregate: {select: {least: len(min(user))}}
`
	huge := strings.Repeat("x", 8_400_000)
	r.Produce("in", 0, `{"op":"+I","user":"zoe"}`)
	for i, op := range []string{"+I", "-D"} {
		r.sendLarge(fmt.Sprintf(`{"op":%q,"user":"%s"}`, op, huge), kgo.Lz4Compression())
		onEmptyDisk := r.Plan(file)
		onEmptyDisk.Runtime.State.Memory = 512 << 20
		onEmptyDisk.Runtime.CommitInterval = time.Hour
		r.runToEnd(onEmptyDisk)
		if out := r.Committed("out"); len(out) == 0 || !strings.HasSuffix(out[len(out)-1], `"least":3}`) {
			t.Fatalf("got %q, want the result of the small record at the end", out)
		}
		if dead := r.Committed("p-dead-letters"); len(dead) != i+1 {
			t.Fatalf("after %s there are %d dead letters", op, len(dead))
		}
	}
}

func TestRecordsThatAgeOutWhileATaskLagsAreARefusal(t *testing.T) {
	r := newRig(t)
	outage := r.Fault(failingOn("in", kmsg.Fetch, kerr.KafkaStorageError, -1))
	p := r.start(r.Plan(copying), Options{})
	p.awaitTasks(2)
	r.send(5)
	kafkatest.Must(t, r.DeleteRecords("in", 1, 3))
	outage.Remove()
	kafkatest.WantError(t, p.wait(), "3 records of in[1] aged out", "retention")
}

func TestANewerCheckpointIsRefused(t *testing.T) {
	r := newRig(t)
	r.send(1)
	r.runToEnd(r.Plan(copying))
	const wholeValueAndTwoCounters = "\x00\x00\x00"
	r.ProduceRecords("p-changelog-0-0", 0, kgo.KeyStringRecord("\x00\x00", wholeValueAndTwoCounters+"\x03"))
	r.Produce("in", 0, `{"user":"later"}`)
	kafkatest.WantError(t, r.start(r.Plan(copying), Options{}).wait(), "in[0]", "newer format", "version 3", "Run the release")
	r.awaitResults(2)
}
