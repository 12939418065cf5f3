package statestore

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/mullion/mullion/record"
)

// A key that is too long for one changelog record is logged under an alias,
// which holds its digest:
//
//	put       alias, n → the n-th piece of the key; then alias → the value
//	delete    a tombstone for the alias; then one for each piece
//
// Pebble has the entry under its own key, and that key under the alias, for
// the tombstone to find. It keeps pieces only until their alias comes.
const (
	// longKey leaves room for a value's part in the same record.
	longKey   = 4 << 20
	aliasSize = 2 + sha256.Size
)

func aliasOf(key []byte) []byte {
	digest := sha256.Sum256(key)
	return slices.Concat([]byte{0, tagLongKeys}, digest[:])
}

func pieceKey(alias []byte, n uint64) []byte { return record.AppendUint(slices.Clip(alias), n) }

func (c Change) long() bool { return len(c.Key) > longKey }

// standsIn reports whether the change is to an alias or a piece.
func (c Change) standsIn() bool {
	return len(c.Key) >= aliasSize && c.Key[0] == 0 && c.Key[1] == tagLongKeys
}

// Changelog returns the changes as records that each fit a changelog topic.
func (e *Epoch) Changelog() []Change {
	if !slices.ContainsFunc(e.Changes, Change.long) {
		return e.Changes
	}
	var records []Change
	for _, c := range e.Changes {
		if !c.long() {
			records = append(records, c)
			continue
		}
		alias, pieces := aliasOf(c.Key), []Change(nil)
		for piece := range slices.Chunk(c.Key, partSize) {
			if c.Value == nil {
				piece = nil
			}
			pieces = append(pieces, Change{Key: pieceKey(alias, uint64(len(pieces))), Value: piece})
		}
		if c.Value == nil {
			records = append(append(records, Change{Key: alias}), pieces...)
		} else {
			records = append(append(records, pieces...), Change{Key: alias, Value: c.Value})
		}
	}
	return records
}

// A joiner turns changes, with long keys or their aliases, into writes to Pebble.
type joiner struct {
	db     *DB
	task   TaskID
	writes []Change
	// written holds the aliases and pieces among the writes.
	written map[string][]byte
	err     error
}

func (db *DB) joinLongKeys(task TaskID, changes []Change) ([]Change, error) {
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.long() || c.standsIn() }) {
		return changes, nil
	}
	j := &joiner{db: db, task: task, written: map[string][]byte{}}
	for _, c := range changes {
		switch {
		case c.long():
			j.writeLong(c.Key, c.Value)
		case !c.standsIn() || len(c.Key) > aliasSize:
			j.write(c)
		case c.Value == nil:
			j.writeLong(j.get(c.Key), nil)
		default:
			j.writeLong(j.join(c.Key), c.Value)
		}
	}
	return j.writes, j.err
}

// join uses up the pieces of an alias, and returns its key. If compaction has
// taken some it returns nil, and a later record of the same key follows.
func (j *joiner) join(alias []byte) (key []byte) {
	for n := uint64(0); ; n++ {
		piece := j.get(pieceKey(alias, n))
		if piece == nil {
			break
		}
		key = append(key, piece...)
		j.write(Change{Key: pieceKey(alias, n)})
	}
	if !bytes.Equal(aliasOf(key), alias) {
		return nil
	}
	return key
}

func (j *joiner) writeLong(key, value []byte) {
	if key == nil {
		return
	}
	alias := Change{Key: aliasOf(key)}
	if value != nil {
		alias.Value = key
	}
	j.write(alias)
	j.write(Change{Key: key, Value: value})
}

func (j *joiner) write(c Change) {
	if j.writes = append(j.writes, c); c.standsIn() {
		j.written[string(c.Key)] = c.Value
	}
}

func (j *joiner) get(key []byte) []byte {
	value, known := j.written[string(key)]
	if !known && j.err == nil {
		value, j.err = j.db.get(append(j.task.prefix(), key...))
	}
	return value
}
