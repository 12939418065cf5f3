//go:build upgrade

package upgrade_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/testutil/rig"
)

const (
	// fixedID lets the next process go on at once, with or without its disk, as a pod does.
	fixedID = `kafka: {brokers: ["$BROKERS"], session_timeout: 6s, instance_id: pod-0}`
	ownIDs  = `kafka: {brokers: ["$BROKERS"], session_timeout: 6s}`

	// firstPart ends inside a window of each size.
	firstPart = 1040
)

// A job is one query on its way from the release to this build. Its processes are the release's
// until useBuild is called.
type job struct {
	*rig.Pipeline
	query          query
	file           string
	release, build string
	unsent         []event
	want           tables
}

// newJob makes the test parallel, and writes the first part of the stream.
func newJob(t *testing.T, q query, kafka string) *job {
	t.Parallel()
	old, err := release()
	rig.Must(t, err)
	j := &job{Pipeline: rig.New(t), query: q, release: old, unsent: seededEvents(), want: tables{}}
	j.build = j.Binary
	j.useRelease()
	q.batch(j.want, j.unsent)

	j.file = q.source.yaml + q.steps + "\nsinks:\n"
	for _, step := range slices.Sorted(maps.Keys(j.want)) {
		j.file += fmt.Sprintf("  - {topic: $NAME-%s, from: %[1]s, changelog: retract}\n", step)
	}
	// The interval leaves time for a kill between two commits.
	j.file += "commit_interval: 400ms\nshuffle: {partitions: 2}\n" + kafka
	j.Define(j.file)
	j.CreateTopic("in", partitions)
	j.send(firstPart)
	return j
}

func (j *job) useRelease() { j.Binary = j.release }
func (j *job) useBuild()   { j.Binary = j.build }

// send writes the next n events.
func (j *job) send(n int) {
	j.T.Helper()
	if n > len(j.unsent) {
		j.T.Fatal("the stream has run out")
	}
	j.produce(j.unsent[:n])
	j.unsent = j.unsent[n:]
}

func (j *job) produce(events []event) {
	j.T.Helper()
	var records []*kgo.Record
	for _, e := range events {
		records = append(records, j.query.source.record(e))
	}
	j.Produce("in", records...)
}

// advance writes four more seconds of the stream, and waits until they are committed.
func (j *job) advance() {
	j.T.Helper()
	j.send(40)
	j.AwaitConsumed("in")
}

// killWithUnreadFrames runs the instance, and kills it while each shuffle topic has rows that no
// commit has consumed. The rows that one commit shuffles are consumed by the next, so it kills right
// after one; if it is too slow for that, it tries again.
func (j *job) killWithUnreadFrames(in *rig.Instance) {
	j.T.Helper()
	in.RunToEnd()
	shuffles := j.Topics("shuffle")
	for range 6 {
		in.Start()
		for range len(shuffles) + 1 {
			j.advance()
		}
		in.Kill()
		if !slices.ContainsFunc(shuffles, func(topic string) bool { return j.unreadFrames(topic) == 0 }) {
			return
		}
	}
	j.T.Fatalf("no kill left unread frames in each of %v", shuffles)
}

// unreadFrames counts the committed frames with rows that lie past the group's offsets.
func (j *job) unreadFrames(shuffle string) (frames int) {
	j.T.Helper()
	records := j.Records(shuffle) // This waits for the transaction that may have been open.
	consumed := j.Committed(shuffle)
	for _, r := range records {
		unread := int(r.Partition) >= len(consumed) || r.Offset >= consumed[r.Partition]
		if unread && bytes.Contains(r.Value, []byte(userPrefix)) {
			frames++
		}
	}
	return frames
}

// sendLateRows writes, for each partition, a row from an hour before the stream.
func (j *job) sendLateRows() {
	j.T.Helper()
	for user := range partitions {
		e := event{user: user, amount: 1, time: firstTime - time.Hour.Milliseconds()}
		j.produce([]event{e})
		j.want.addf("late", `{%s}`, e.fields())
	}
}

// finish has the instance process the rest of the stream, and demands the batch result in each sink.
func (j *job) finish(in *rig.Instance) {
	j.T.Helper()
	if j.query.lateRows {
		j.sendLateRows()
	}
	j.send(len(j.unsent))
	if j.query.source.timed {
		for user := range partitions {
			j.produce([]event{{user: user, time: closingTime}})
		}
	}
	in.RunToEnd()
	for topic, rows := range j.want {
		table := j.Table(topic)
		table.Drain()
		if err := table.Diff(rows); err != nil {
			j.T.Errorf("%s: %v", topic, err)
		}
	}
}

// migrated reports whether the meta topic has an identity of format 2.
func (j *job) migrated() bool {
	j.T.Helper()
	return slices.ContainsFunc(j.Records("meta"), func(r *kgo.Record) bool {
		return bytes.Contains(r.Value, []byte(`"version":2`))
	})
}

// expectUntouched demands that act changes no topic and no offset.
func (j *job) expectUntouched(act func()) {
	j.T.Helper()
	before := j.Footprint()
	act()
	if after := j.Footprint(); after != before {
		j.T.Errorf("the cluster held\n%s\nand now holds\n%s", before, after)
	}
}
