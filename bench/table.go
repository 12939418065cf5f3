package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"
)

// A Digest stands for a multiset of rows, so that ten million compare at once.
type Digest struct {
	Rows int
	Sum  uint64 // of the rows' hashes
}

func (d *Digest) add(hash uint64)    { d.Rows, d.Sum = d.Rows+1, d.Sum+hash }
func (d *Digest) remove(hash uint64) { d.Rows, d.Sum = d.Rows-1, d.Sum-hash }

func (d Digest) String() string { return fmt.Sprintf("%d rows with digest %016x", d.Rows, d.Sum) }

func hashRow(row []float64) uint64 {
	encoded := make([]byte, 0, 128)
	for _, value := range row {
		encoded = binary.LittleEndian.AppendUint64(encoded, math.Float64bits(value))
	}
	return xxhash.Sum64(encoded)
}

// A Table applies an engine's output in order, whichever way that engine
// writes its keys, numbers and times.
type Table struct {
	Digest
	// Row is the last one applied, with times in epoch milliseconds.
	Row []float64

	columns []string
	latest  map[uint64]uint64 // a row's hash by its key's; nil if rows only add
	decoder jx.Decoder
}

// NewTable is empty. With upsert, a record replaces the last one with its key.
func NewTable(columns []string, upsert bool) *Table {
	t := &Table{columns: columns, Row: make([]float64, len(columns))}
	if upsert {
		t.latest = map[uint64]uint64{}
	}
	return t
}

// Apply takes the next record. A nil value is a tombstone.
func (t *Table) Apply(key, value []byte) error {
	id := xxhash.Sum64(key)
	if old, held := t.latest[id]; held {
		t.remove(old)
		delete(t.latest, id)
	}
	if value == nil && t.latest != nil {
		return nil
	}
	if err := t.parse(value); err != nil {
		return fmt.Errorf("result %.300q: %w", value, err)
	}
	hash := hashRow(t.Row)
	t.add(hash)
	if t.latest != nil {
		t.latest[id] = hash
	}
	return nil
}

func (t *Table) parse(value []byte) error {
	found := 0
	t.decoder.ResetBytes(value)
	err := t.decoder.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		i := slices.Index(t.columns, string(name))
		if i < 0 {
			return fmt.Errorf("unknown column %q", name)
		}
		found++
		t.Row[i], err = numberOrTime(d)
		return err
	})
	if err == nil && found != len(t.columns) {
		return fmt.Errorf("it has %d of the columns %v", found, t.columns)
	}
	return err
}

func numberOrTime(d *jx.Decoder) (float64, error) {
	if d.Next() != jx.String {
		text, err := d.Raw()
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(string(text), 64)
	}
	text, err := d.Str()
	if err != nil {
		return 0, err
	}
	// Flink writes a window's bounds with no zone.
	instant, err := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z")
	return float64(instant.UnixMilli()), err
}
