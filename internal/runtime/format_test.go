package runtime

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/internal/testutil/kafkatest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
	"github.com/mullion/mullion/windowing"
)

var regenerate = flag.Bool("regenerate", false, "write testdata/format-1 anew, in the formats of this code")

// A fixture is a pipeline that was stopped in the middle of its input. NAME.zip
// holds its state directory and its topics.
type fixture struct {
	name    string
	records int
	// holds lists, by region and tag, collections that must have entries.
	holds []string
}

var fixtures = []fixture{
	{"combined", 120, []string{"\x01w"}},
	{"distinct", 120, []string{"\x01\x01"}},
	{"running", 120, []string{"\x01\x01", "\x01\x02", "\x02\x01", "\x02\x02", "\x00\x03"}},
	{"table", 120, []string{"\x01\x00", "\x02\x00", "\x03\x01", "\x04\x01", "\x00\x03"}},
	{"ranking", 120, []string{"\x01\x01", "\x02\x01", "\x00\x03"}},
	{"leaders", 120, []string{"\x01w", "\x02\x01", "\x03\x01", "\x03\x02"}},
	{"panes", 120, []string{"\x01p", "\x01l", "\x01e"}},
	{"pages", 120, []string{"\x01p", "\x01l"}},
	{"sessions", 120, []string{"\x01w", "\x01e"}},
	{"rows", 120, []string{"\x01w", "\x02w", "\x03w", "\x03e", "\x00\x03"}},
	{"clock", 120, []string{"\x01w", "\x01t", "\x02c"}},
	{"firing", 30, []string{"\x01f", "\x01d", "\x01k"}},
	{"sweep", 600, []string{"\x00\x01"}},
	{"large", 12, []string{"\x00p", "\x00\x02", "\x00\x04"}},
}

// topics holds records by topic and partition, at the offsets from 0.
type topics map[string][][]message

type message struct{ Key, Value []byte }

func TestFormat1(t *testing.T) {
	t.Parallel()
	for _, f := range fixtures {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			if *regenerate {
				f.write(t)
			}
			t.Run("from Pebble", func(t *testing.T) { f.goOn(t, true) })
			t.Run("from the changelog", func(t *testing.T) { f.goOn(t, false) })
		})
	}
}

// goOn takes the fixture to the end of its input, and expects the output of a run that never stopped.
func (f fixture) goOn(t *testing.T, withDisk bool) {
	r, p := f.setUp(t)
	stored := f.load(r, p, withDisk)
	running := r.start(p, Options{StopAtEnd: true, Flush: true})
	kafkatest.Must(t, running.wait())
	if restored := running.restored(); (restored == 0) != withDisk {
		t.Errorf("%v records were read from the changelog", restored)
	}

	unbroken, added := replay(t, p, t.TempDir(), stored["in"][0], nil), 0
	for _, topic := range p.Topics() {
		if topic.Internal() {
			continue
		}
		got := r.messages(topic.Name)
		added += len(got) - len(stored[topic.Name][0])
		gotByKey, wantByKey := byKey(got), byKey(unbroken[topic.Name][0])
		if !maps.EqualFunc(gotByKey, wantByKey, slices.Equal) {
			t.Errorf("topic %s has\n%.200q\nwant\n%.200q", topic.Name, gotByKey, wantByKey)
		}
	}
	if added == 0 {
		t.Error("the fixture leaves nothing to do")
	}
}

// setUp gives the fixture a broker from before topic ids, which a new broker could not be made to repeat.
func (f fixture) setUp(t *testing.T) (*rig, *physical.Plan) {
	r := &rig{Cluster: kafkatest.New(t, kfake.MaxVersions(kversion.V2_7_0()), kfake.ClusterID("fixture"),
		kfake.SeedTopics(1, "in")), t: t}
	r.Functions.Windows = map[string]windowing.FunctionFactory{"numbered": newNumbered}
	file, err := os.ReadFile(f.path(".yaml"))
	kafkatest.Must(t, err)
	return r, r.Plan(string(file))
}

func (f fixture) path(extension string) string {
	return filepath.Join("testdata", "format-1", f.name+extension)
}

func (f fixture) load(r *rig, p *physical.Plan, withDisk bool) (stored topics) {
	archive, err := zip.OpenReader(f.path(".zip"))
	kafkatest.Must(r.t, err)
	defer archive.Close()
	if withDisk {
		state, err := fs.Sub(archive, "state")
		kafkatest.Must(r.t, err)
		kafkatest.Must(r.t, os.CopyFS(p.Runtime.State.Dir, state))
	}
	text, err := fs.ReadFile(archive, "topics.json")
	kafkatest.Must(r.t, err)
	kafkatest.Must(r.t, json.Unmarshal(text, &stored))

	var changelogs []message
	for _, topic := range p.Topics() {
		kafkatest.Must(r.t, r.CreateTopic(topic.Name, int32(len(stored[topic.Name])), topic.Settings))
		if topic.Role == manifest.ChangelogTopic {
			changelogs = append(changelogs, slices.Concat(stored[topic.Name]...)...)
		}
	}
	if lacks := lacking(changelogs, f.holds); len(lacks) > 0 {
		r.t.Errorf("the fixture has no entry in %q", lacks)
	}
	for topic, partitions := range stored {
		for partition, messages := range partitions {
			records := make([]*kgo.Record, len(messages))
			for i, m := range messages {
				records[i] = &kgo.Record{Key: m.Key, Value: m.Value}
			}
			r.ProduceRecords(topic, int32(partition), records...)
		}
	}
	return stored
}

// lacking returns the collections that have no entry in a compacted changelog.
func lacking(changelog []message, collections []string) []string {
	return slices.DeleteFunc(slices.Clone(collections), func(prefix string) bool {
		return slices.ContainsFunc(changelog, func(m message) bool {
			return m.Value != nil &&
				strings.HasPrefix(string(m.Key), prefix)
		})
	})
}

func (r *rig) messages(topic string) (messages []message) {
	for _, committed := range r.CommittedRecords(topic) {
		messages = append(messages, message{committed.Key, committed.Value})
	}
	return messages
}

// byKey returns each key's values in order. Those with no key have none.
func byKey(messages []message) map[string][]string {
	values := map[string][]string{}
	for _, m := range messages {
		values[string(m.Key)] = append(values[string(m.Key)], string(m.Value))
	}
	slices.Sort(values[""])
	return values
}

// numbered emits a number for each row, counting on through all firings of a key.
type numbered struct{ runtime *windowing.RuntimeContext }

func newNumbered(windowing.Setup) (windowing.WindowFunction[record.Row], record.Schema, error) {
	return &numbered{}, record.Schema{{Name: "number", Type: record.Type{Kind: record.KindInt}}}, nil
}

func (n *numbered) Open(c *windowing.RuntimeContext) error {
	n.runtime = c
	return nil
}

func (n *numbered) Apply(_ record.Row, _ windowing.Window, rows iter.Seq[record.Row], out windowing.Collector) error {
	count := statestore.NewValue(n.runtime.KeyState(), "count", statestore.Int64s)
	for range rows {
		number, _ := count.Get()
		count.Set(number + 1)
		if err := out.Collect(record.Row{record.Int(number)}); err != nil {
			return err
		}
	}
	return nil
}
