package engine_test

import (
	"fmt"
	"testing"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

// One operation of each benchmark is a changeset of this many rows, with its freeze.
const changesetRows = 10_000

// manyKeys is few enough that their groups do not end a changeset early.
const manyKeys = 2000

// Rows cross the shuffle one by one before the first of these steps, and combined before the second.
const (
	uncombined = "deduplicate: {by: [g]}"
	combined   = "window: {group_by: [g], tumbling: 1h, select: {total: sum(n)}}"
)

func reportPerRow(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*changesetRows), "ns/row")
}

// start opens the first task of a stage.
func (c *cluster) start(stage int) *engine.Task {
	m := c.stages[stage][0]
	c.open(m)
	c.must(m.task.Tick(clock))
	return m.task
}

// commitNow commits a task's changeset without keeping any of it.
func (c *cluster) commitNow(task *engine.Task) *engine.Changeset {
	changeset, err := task.Freeze()
	c.must(err)
	task.Committed(changeset, []byte{1})
	return changeset
}

// replay gives a task the records as its next ones, and ends the changeset.
func (c *cluster) replay(task *engine.Task, records []kafka.Record) *engine.Changeset {
	for i := range records {
		next, _ := task.Offset()
		records[i].Offset = max(next, 0)
		if err := task.Process(&records[i]); err != nil {
			c.t.Fatal(err)
		}
	}
	return c.commitNow(task)
}

// BenchmarkSource decodes JSON, filters out half of the rows, maps the rest and encodes them for a sink.
func BenchmarkSource(b *testing.B) {
	c := newCluster(b, pipelineOf("", "filter: n % 2 == 0", "map: {n: n + 1}"), 1, 1, 0)
	for n := range int64(changesetRows) {
		c.produce(0, "", event(fmt.Sprint("key", n%100), "some text", n, 1e12+n))
	}
	task := c.start(0)
	b.ReportAllocs()
	for b.Loop() {
		changeset := c.replay(task, c.stages[0][0].input)
		if len(changeset.Messages) != changesetRows/2 || changeset.Source.Bad > 0 {
			b.Fatalf("%d results from %+v", len(changeset.Messages), changeset.Source)
		}
	}
	reportPerRow(b)
}

// A shuffle is a sender, a receiver, and the rows of a changeset.
type shuffle struct {
	*cluster
	sender, receiver *engine.Task
	rows             []record.Change
}

func newShuffle(b *testing.B, step string, keys int64) *shuffle {
	s := &shuffle{cluster: newCluster(b, pipelineOf("", step), 1, 1, 0)}
	s.sender, s.receiver = s.start(0), s.start(1)
	if got, want := s.plan.Stages[1].Shuffle.Ports[0].Combiner != nil, step == combined; got != want {
		b.Fatalf("the plan combines rows: %t, want %t", got, want)
	}
	for n := range int64(changesetRows) {
		time := 1e12 + n
		row := record.Row{record.String(fmt.Sprint("key", n%keys)), record.String("some text"), record.Int(n), record.Timestamp(time)}
		s.rows = append(s.rows, record.Change{New: row, NewTime: time})
	}
	return s
}

func (s *shuffle) send() (frames []kafka.Record) {
	for i := range s.rows {
		if err := s.sender.Send(&s.rows[i]); err != nil {
			s.t.Fatal(err)
		}
	}
	for _, frame := range engine.Frames([]*engine.Changeset{s.commitNow(s.sender)}) {
		frames = append(frames, kafka.Record{Topic: frame.Topic, Value: frame.Value})
	}
	return frames
}

// receive gives every partition's frames to the one receiver, and fails unless they hold all rows.
func (s *shuffle) receive(frames []kafka.Record) {
	if rows := s.replay(s.receiver, frames).Steps[0].In[record.Insert]; rows != changesetRows {
		s.t.Fatal("the receiver got ", rows, " rows")
	}
}

func BenchmarkSender(b *testing.B) { benchmarkSend(b, uncombined, 100) }

func BenchmarkCombiner(b *testing.B) {
	for _, keys := range []int64{100, manyKeys} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) { benchmarkSend(b, combined, keys) })
	}
}

func benchmarkSend(b *testing.B, step string, keys int64) {
	s := newShuffle(b, step, keys)
	frames := s.send() // The first changeset sizes the buffers.
	b.ReportAllocs()
	for b.Loop() {
		frames = s.send()
	}
	reportPerRow(b)
	s.receive(frames)
}

// BenchmarkReceiver includes the step after the shuffle, which drops each row as a
// duplicate, or merges each partial into a window that it holds.
func BenchmarkReceiver(b *testing.B) {
	b.Run("rows", func(b *testing.B) { benchmarkReceive(b, uncombined, 100) })
	b.Run("partials", func(b *testing.B) { benchmarkReceive(b, combined, manyKeys) })
}

func benchmarkReceive(b *testing.B, step string, keys int64) {
	s := newShuffle(b, step, keys)
	frames := s.send()
	s.receive(frames)
	b.ReportAllocs()
	for b.Loop() {
		s.receive(frames)
	}
	reportPerRow(b)
}
