package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Rows is a multiset of rows. JSON objects in it have their keys sorted.
type Rows map[string]int

// RowsOf holds the given rows.
func RowsOf(rows ...string) Rows {
	set := Rows{}
	for _, row := range rows {
		set.Add(row)
	}
	return set
}

// Add adds a row.
func (r Rows) Add(row string) {
	row, _ = splitChange([]byte(row))
	r[row]++
}

// Addf adds a formatted row.
func (r Rows) Addf(format string, args ...any) { r.Add(fmt.Sprintf(format, args...)) }

// splitChange parts a value into its row and its op, if it has one. What is
// not a JSON object, such as a dead letter, stands for itself.
func splitChange(value []byte) (row, op string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return string(value), ""
	}
	op = strings.Trim(string(fields["op"]), `"`)
	delete(fields, "op")
	sorted, _ := json.Marshal(fields) // It has just been parsed.
	return string(sorted), op
}

// Diff describes how the rows differ from want; nil if they do not.
func (r Rows) Diff(want Rows) error {
	if maps.Equal(r, want) {
		return nil
	}
	return fmt.Errorf("the rows differ from the batch result:%s%s", surplus("missing", want, r), surplus("unwanted", r, want))
}

func surplus(label string, these, those Rows) string {
	var rows []string
	for row, n := range these {
		if n > those[row] {
			rows = append(rows, fmt.Sprintf("\n  %d× %.300s", n-those[row], row))
		}
	}
	slices.Sort(rows)
	return fmt.Sprintf("\n%d %s%s", len(rows), label, strings.Join(rows[:min(len(rows), 5)], ""))
}

// A Changelog applies the records of an append or retract sink in order, and
// checks that they are well formed.
type Changelog struct {
	// Rows are the live rows.
	Rows Rows
	// Ops counts the records by their op.
	Ops map[string]int

	updating map[string]bool // by Kafka key: a -U awaits its +U
	fault    error
}

// NewChangelog is empty.
func NewChangelog() *Changelog {
	return &Changelog{Rows: Rows{}, Ops: map[string]int{}, updating: map[string]bool{}}
}

// Apply takes the next record.
func (c *Changelog) Apply(record *kgo.Record) {
	row, op := splitChange(record.Value)
	c.Ops[op]++
	if err := c.apply(string(record.Key), row, op); err != nil && c.fault == nil {
		c.fault = fmt.Errorf("%s partition %d offset %d: %w: %.300s", record.Topic, record.Partition, record.Offset, err, record.Value)
	}
}

func (c *Changelog) apply(key, row, op string) error {
	switch {
	case c.updating[key] && op != "+U":
		return errors.New("a -U is not followed by its +U")
	case !c.updating[key] && op == "+U":
		return errors.New("a +U follows no -U")
	case op == "-U":
		c.updating[key] = true
	default:
		delete(c.updating, key)
	}
	switch op {
	case "", "+I", "+U":
		c.Rows[row]++
	case "-U", "-D":
		if c.Rows[row] == 0 {
			return errors.New("a retraction matches no live row")
		}
		if c.Rows[row]--; c.Rows[row] == 0 {
			delete(c.Rows, row)
		}
	default:
		return errors.New("the op is unknown")
	}
	return nil
}

// Fault is the first record that was not well formed.
func (c *Changelog) Fault() error { return c.fault }

// Diff is nil if the changelog is well formed and gives exactly these rows.
func (c *Changelog) Diff(want Rows) error {
	return errors.Join(c.fault, Unless(len(c.updating) == 0, "%d -U await their +U", len(c.updating)), c.Rows.Diff(want))
}

// A Table follows a topic as a Changelog.
type Table struct {
	*Changelog
	reader *Reader
}

// Table follows a topic from its start, waiting for it to exist.
func (p *Pipeline) Table(topic string) *Table {
	p.T.Helper()
	return &Table{NewChangelog(), p.Reader(topic)}
}

// Drain applies all that the topic holds.
func (t *Table) Drain() {
	t.reader.p.T.Helper()
	t.reader.Drain(t.Apply)
}

// Poll applies what has arrived, and fails the test if it is not well formed.
func (t *Table) Poll() {
	t.reader.p.T.Helper()
	t.reader.Poll(t.Apply)
	Must(t.reader.p.T, t.fault)
}

// Await waits until the live rows are exactly these.
func (t *Table) Await(want Rows) {
	t.reader.p.T.Helper()
	t.reader.p.Eventually("the rows of "+t.reader.topic, func() error {
		t.Poll()
		return t.Diff(want)
	})
}

// Expect demands that all that the topic holds now gives exactly these rows.
func (t *Table) Expect(want Rows) {
	t.reader.p.T.Helper()
	t.Drain()
	Must(t.reader.p.T, t.Diff(want))
}
