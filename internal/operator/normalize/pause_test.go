package normalize

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/internal/operator/paused"
	"github.com/mullion/mullion/internal/testutil/operatortest"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// byIDAndLine has a primary key of two fields. A row whose line is 0 looks like filler.
var byIDAndLine = format.EventLayout{
	Declared: record.Schema{
		{Name: "id", Type: record.Type{Kind: record.KindInt}}, {Name: "line", Type: record.Type{Kind: record.KindInt}},
	},
	PrimaryKey: []int{0, 1},
}

func newLineIndex(env operator.Env) operator.Operator { return NewIndex(byIDAndLine, env) }

func lineEvent(kafkaKey string, id, line int64) record.Row {
	return record.Row{record.Int(id), record.Int(line), record.String(kafkaKey), {}}
}

func tombstone(kafkaKey string) record.Row { return record.Row{{}, {}, record.String(kafkaKey), {}} }

// A naiveIndex holds the ids under each Kafka key in memory.
type naiveIndex struct {
	ids    map[string]map[int64]bool
	inputs []operatortest.Input
	output []record.Change
}

// randomIndexStream fills Kafka keys with many rows, and deletes or replaces all the rows of one at times.
func randomIndexStream(seed uint64) *naiveIndex {
	random := rand.New(rand.NewPCG(seed, 3))
	n := &naiveIndex{ids: map[string]map[int64]bool{"a": {}, "ab": {}, "b": {}}}
	for time := range int64(30) {
		key := []string{"a", "ab", "b"}[random.IntN(3)]
		for range random.IntN(5 * paused.SliceRows) {
			n.receive(key, nil, 1+random.Int64N(3000), time)
		}
		n.inputs = append(n.inputs, operatortest.Input{Watermark: time})
		n.receive(key, tombstone(key), random.Int64N(2)*random.Int64N(3000), time)
		n.receive(key, nil, 1+random.Int64N(3000), time)
	}
	return n
}

// receive takes an event that writes the row with that id, unless it is 0.
func (n *naiveIndex) receive(key string, old record.Row, id, time int64) {
	c := &record.Change{Old: old, OldTime: time, NewTime: time}
	n.inputs = append(n.inputs, operatortest.Input{Change: c})
	if old != nil {
		for _, held := range slices.Sorted(maps.Keys(n.ids[key])) {
			if held != id {
				n.output = append(n.output, record.Change{Old: lineEvent(key, held, 1), OldTime: time})
			}
		}
		clear(n.ids[key])
	}
	if id != 0 {
		c.New = lineEvent(key, id, 1)
		n.ids[key][id] = true
		n.output = append(n.output, record.Change{New: c.New, NewTime: time})
	}
}

func TestATombstoneDeletesManyRowsInSlices(t *testing.T) {
	n := randomIndexStream(1)
	task := operatortest.NewTask(t, 1, newLineIndex)
	task.Run(n.inputs...)
	operatortest.WantChanges(t, task.Output, n.output)
	if task.LargestSlice > 2*paused.SliceRows+1 || task.Kills == 0 || task.EarlyInputs == 0 {
		t.Errorf("the largest slice has %d changes, with %d kills and %d changes that met paused output",
			task.LargestSlice, task.Kills, task.EarlyInputs)
	}
}

func TestManyMarksAreDroppedInSlices(t *testing.T) {
	const marks = 4 * paused.SliceRows
	// The live row sorts first, so that each deletion before its own finds it at once.
	live := lineEvent("a", -1, 1)
	inputs := []operatortest.Input{{Change: &record.Change{New: live}}}
	for id := range int64(marks) {
		inputs = append(inputs,
			operatortest.Input{Change: &record.Change{New: lineEvent("a", id, 0)}},
			operatortest.Input{Change: &record.Change{Old: lineEvent("a", id, 0)}})
	}
	task := operatortest.NewTask(t, 1, newLineIndex)
	task.Run(inputs...)
	last := lineEvent("a", marks, 1)
	for _, step := range []struct {
		changes         []record.Change
		entries, slices int
	}{
		{[]record.Change{{New: last}, {Old: live}}, marks + 1, 3},
		{[]record.Change{{Old: last}}, 0, 7},
	} {
		emitted, yields := len(task.Output), task.Yields
		for _, c := range step.changes {
			task.Run(operatortest.Input{Change: &c})
		}
		operatortest.WantChanges(t, task.Output[emitted:], step.changes)
		if entries := task.Harness.Entries(); entries != step.entries || task.Yields-yields < step.slices {
			t.Errorf("%v left %d entries, with %d yields", step.changes, entries, task.Yields-yields)
		}
	}
}

func TestTheIndexIsCopiedByKafkaKey(t *testing.T) {
	kafkaKey := func(row record.Row) []byte { return row[byIDAndLine.KafkaKey()].Bytes() }
	byKafkaKey := func(a, b record.Change) int {
		return slices.Compare(kafkaKey(slices.Concat(a.Old, a.New)), kafkaKey(slices.Concat(b.Old, b.New)))
	}
	for seed := range uint64(2) {
		n := randomIndexStream(seed)
		// The first half ends with a large tombstone, and an event that waits behind it.
		half := len(n.inputs) / 2
		for n.inputs[half-3].Change != nil || slices.ContainsFunc(n.inputs[half-3-2*paused.SliceRows:half-3], isWatermark) {
			half++
		}
		rescale := operatortest.Rescale{Build: newLineIndex, Key: kafkaKey, From: 2, To: 1 + 2*int(seed), Seed: seed}
		_, got := rescale.Run(t, n.inputs[:half], n.inputs[half:])
		slices.SortStableFunc(got, byKafkaKey)
		slices.SortStableFunc(n.output, byKafkaKey)
		operatortest.WantChanges(t, got, n.output)
	}
}

func isWatermark(in operatortest.Input) bool { return in.Change == nil }

func TestTheTableIsCopiedByItsKey(t *testing.T) {
	for name, primaryKey := range map[string][]int{"primary key": {0}, "Kafka key": nil} {
		t.Run(name, func(t *testing.T) {
			layout := format.EventLayout{Declared: byIDAndLine.Declared, PrimaryKey: primaryKey}
			key := func(row record.Row) []byte {
				if primaryKey == nil {
					return row[layout.KafkaKey()].Bytes()
				}
				return record.AppendFields(nil, row, primaryKey)
			}
			random := rand.New(rand.NewPCG(1, 4))
			var inputs []operatortest.Input
			rows := map[int64]record.Row{}
			for range 4000 {
				id := random.Int64N(1000)
				c := &record.Change{New: lineEvent(fmt.Sprint("key", id), id, random.Int64N(3))}
				rows[id] = c.New[:len(layout.Declared)]
				if random.IntN(4) == 0 {
					c.Old, c.New = c.New, nil
					delete(rows, id)
				}
				inputs = append(inputs, operatortest.Input{Change: c})
			}
			build := func(env operator.Env) operator.Operator { return New(layout, env) }
			_, output := operatortest.Rescale{Build: build, Key: key, From: 2, To: 3}.Run(t, inputs[:2000], inputs[2000:])
			want := map[string]int{}
			for _, row := range rows {
				want[fmt.Sprint(row)]++
			}
			if got := operatortest.Table(t, output); !maps.Equal(got, want) {
				t.Errorf("the table has %d rows, which are not the %d wanted", len(got), len(want))
			}
		})
	}
}

// A loggingHost notes the short form of each change that is emitted or rejected.
type loggingHost struct {
	operator.Host
	log []string
}

func (h *loggingHost) Emit(c *record.Change) error {
	h.log = append(h.log, fmt.Sprintf("%.4v→%.4v", c.Old[:min(len(c.Old), 1)], c.New[:min(len(c.New), 1)]))
	return nil
}

func (h *loggingHost) Reject(c *record.Change, cause error) error {
	if !errors.Is(cause, statestore.ErrKeyTooLong) {
		return cause
	}
	h.log = append(h.log, "reject")
	return h.Emit(c)
}

func TestALongKeyIsRejected(t *testing.T) {
	layout := format.EventLayout{Declared: record.Schema{{Name: "id", Type: record.Type{Kind: record.KindString}}}, PrimaryKey: []int{0}}
	short := record.Row{record.String("ok"), record.String("k"), {}}
	long := record.Row{record.String("long" + strings.Repeat("x", statestore.MaxKeyBytes)), record.String("k"), {}}
	for name, build := range map[string]func(format.EventLayout, operator.Env) operator.Operator{"table": New, "index": NewIndex} {
		host := new(loggingHost)
		task := operatortest.NewTask(t, 1, func(env operator.Env) operator.Operator {
			env.Host = host
			return build(layout, env)
		})
		for _, step := range []struct {
			change  record.Change
			want    string
			entries int
		}{
			{record.Change{New: long}, "reject []→[long]", 0},
			{record.Change{Old: long, New: long}, "reject [long]→[long]", 0},
			{record.Change{Old: long, New: short}, "reject [long]→[] []→[ok]", 1},
			{record.Change{Old: short, New: long}, "[ok]→[] reject []→[long]", 0},
			{record.Change{Old: long}, "reject [long]→[]", 0},
		} {
			host.log = nil
			task.Run(operatortest.Input{Change: &step.change})
			if got, entries := strings.Join(host.log, " "), task.Harness.Entries(); got != step.want || entries != step.entries {
				t.Errorf("%s: got %q and %d entries, want %q and %d", name, got, entries, step.want, step.entries)
			}
		}
	}
}
