package runtime

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/meta"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/restore"
	"github.com/mullion/mullion/internal/runtime/statedir"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/statestore"
)

var discard = slog.New(slog.DiscardHandler)

// write makes the fixture's archive.
func (f fixture) write(t *testing.T) {
	r, p := f.setUp(t)
	c, err := cluster.Connect(t.Context(), p, discard)
	kafkatest.Must(t, err)
	defer c.Close()
	view, err := c.Inspect(t.Context())
	kafkatest.Must(t, err)
	view, err = c.Establish(t.Context(), view)
	kafkatest.Must(t, err)

	root := t.TempDir()
	dir, err := statedir.Open(filepath.Join(root, "state"), p.Runtime.Name)
	kafkatest.Must(t, err)
	kafkatest.Must(t, errors.Join(dir.Claim(c.ID()), dir.Close()))
	input := topics{}
	for i, topic := range p.SourceTopics() {
		input[topic] = [][]message{f.input(uint64(i))}
	}
	stored := replay(t, p, dir.Store(), input, &breaks{holds: f.holds, logID: view.LogID(&meta.Topic{})})
	stored[manifest.MetaTopicOf(p.Runtime.Name)][0] = r.messages(manifest.MetaTopicOf(p.Runtime.Name))
	// Opening moves Pebble's log into tables.
	db, err := statestore.Open(dir.Store(), statestore.Options{Memory: 64 << 20})
	kafkatest.Must(t, err)
	kafkatest.Must(t, db.Close())

	text, err := json.MarshalIndent(stored, "", " ")
	kafkatest.Must(t, err)
	kafkatest.Must(t, os.WriteFile(filepath.Join(root, "topics.json"), text, 0o600))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	kafkatest.Must(t, errors.Join(archive.AddFS(os.DirFS(root)), archive.Close()))
	kafkatest.Must(t, os.WriteFile(f.path(".zip"), packed.Bytes(), 0o600))
}

// input has a record a second. Some are out of order, late or tombstones.
func (f fixture) input(seed uint64) []message {
	random, input := rand.New(rand.NewPCG(1, 1+seed)), make([]message, f.records)
	for i := range input {
		delay := []int{0, 0, 0, 0, 0, 1, 5, 40}[random.IntN(8)]
		input[i].Key = fmt.Append(nil, "k", random.IntN(30))
		if i%17 != 16 {
			input[i].Value = fmt.Appendf(nil, `{"g":"g%d","h":"h%d","n":%d,"x":%.1f,"d":%.2f,"ts":%d,`+
				`"tags":["t%d"],"at":{"x":0.5,"d":%[7]d.25}}`,
				random.IntN(4), random.IntN(4), random.IntN(12)-2, 100*random.Float64(), 100*random.Float64(),
				day+int64(i-delay)*1000, i)
		}
	}
	return input
}

// breaks say how to stop a replay.
type breaks struct {
	// holds are the collections that the last stage waits for.
	holds []string
	logID [16]byte
}

// replay runs the tasks one after another with no broker, which lets it stop
// them at the same point each time. With no breaks it ends with a flush.
func replay(t *testing.T, p *physical.Plan, dir string, input topics, b *breaks) topics {
	db, err := statestore.Open(dir, statestore.Options{Memory: 64 << 20})
	kafkatest.Must(t, err)
	layout := layoutOf(p)
	all := topics{}
	for _, topic := range p.SourceTopics() {
		all[topic] = input[topic]
	}
	for _, topic := range layout.Topics() {
		all[topic.Name] = make([][]message, max(topic.Partitions, 1))
	}
	for _, stage := range p.Stages {
		for _, id := range layout.Tasks(stage) {
			r := &replayer{
				t: t, layout: layout, topics: all, breaks: b, stage: stage,
				input:     all[layout.InputTopic(id)][id.Partition],
				changelog: &all[layout.ChangelogTopic(id)][id.Partition],
			}
			store, err := db.Store(id.Store())
			kafkatest.Must(t, err)
			r.task, err = engine.NewTask(engine.Options{
				Layout: layout, ID: id, Store: store, Yield: r.yield, Logger: discard,
				Metrics: func(string) operator.Metrics { return nil },
			})
			kafkatest.Must(t, err)
			if err := r.run(); !errors.Is(err, ErrStopped) {
				kafkatest.Must(t, err)
				r.commit()
			}
			kafkatest.Must(t, errors.Join(r.task.Close(), store.Close()))
		}
	}
	kafkatest.Must(t, db.Close())
	return all
}

// A replayer is one task of a replay.
type replayer struct {
	t         *testing.T
	layout    *manifest.Layout
	topics    topics
	breaks    *breaks
	stage     *physical.Stage
	input     []message
	changelog *[]message
	task      *engine.Task
	// due is set while the task processes a record of the last part of its input.
	due    bool
	yields int
}

func (r *replayer) run() error {
	for offset, m := range r.input {
		r.due = false
		in := kafka.Record{Offset: int64(offset), Key: m.Key, Value: m.Value}
		if err := r.task.Tick(day + int64(offset)*1000); err != nil {
			return err
		}
		r.due = offset >= len(r.input)*2/3 || r.stage.Source == nil && offset >= len(r.input)/2
		if err := r.task.Process(&in); err != nil {
			return err
		}
	}
	if r.breaks != nil {
		return nil
	}
	if err := r.task.Tick(time.Now().UnixMilli()); err != nil || r.stage.Source == nil {
		return err
	}
	return r.task.Flush()
}

// yield stops the task once it is due, and holds what it should.
func (r *replayer) yield(bool) error {
	if r.breaks == nil {
		return nil
	}
	r.yields++
	if r.due || r.yields%8 == 0 {
		r.commit()
	}
	last := r.stage.Index == len(r.layout.Plan.Stages)-1
	if !r.due || last && slices.ContainsFunc(lacking(*r.changelog, r.breaks.holds), r.owns) {
		return nil
	}
	return ErrStopped
}

func (r *replayer) owns(collection string) bool {
	region := int(collection[0])
	return region == 0 || slices.ContainsFunc(r.stage.Steps,
		func(s *physical.Step) bool { return r.layout.Region(s) == region })
}

func (r *replayer) commit() {
	changeset, err := r.task.Freeze()
	kafkatest.Must(r.t, err)
	if changeset == nil {
		return
	}
	for _, m := range slices.Concat(changeset.Messages, engine.Frames([]*engine.Changeset{changeset})) {
		partition := &r.topics[m.Topic][max(m.Partition, 0)]
		*partition = append(*partition, message{m.Key, m.Value})
	}
	for _, change := range changeset.Changelog {
		compacted := slices.DeleteFunc(*r.changelog, func(m message) bool { return bytes.Equal(m.Key, change.Key) })
		*r.changelog = append(compacted, message{change.Key, change.Value})
	}
	position := restore.Position{Offset: int64(len(*r.changelog)), Current: time.UnixMilli(day)}
	if r.breaks != nil {
		position.TopicID = r.breaks.logID
	}
	r.task.Committed(changeset, position.Encode())
}
