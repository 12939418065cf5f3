package topn

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"unsafe"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// topCell is one group of a top step. Its rows are in two views of its scope:
//
//	byPlace  sort key, arrival                              → row
//	byRow    start of the sort key, row's SHA-256, arrival  → nothing
//
// byRow finds the earliest arrival of a retracted row. On insert-only input it
// is not kept, and byPlace holds only the rows within the limit.
type topCell struct {
	scope  statestore.ScopeID
	rows   int64
	latest int64
	// cutoff is the place of the last row within the limit, when there are that
	// many. With it, a row is in or out without a look at the others.
	cutoff []byte
}

// An entry is a row in stored form, and its key in byPlace.
type entry struct{ place, row []byte }

// A ranking keeps the rows of one group in order, and notes which of them
// cross the limit. Each change costs a few seeks, however large the group or the limit.
type ranking struct {
	limit    int64
	updating bool

	cell    *topCell
	byPlace statestore.MapView[[]byte, []byte]
	byRow   statestore.MapView[[]byte, struct{}]
	// left and entered are the net effect of the changes since open.
	left, entered []entry
	// These are keys of byRow.
	rowKey, foundKey []byte
}

func (r *ranking) open(region statestore.Region, cell *topCell) {
	scope := region.Scope(&cell.scope)
	r.cell, r.left, r.entered = cell, r.left[:0], r.entered[:0]
	r.byPlace = statestore.NewMapView(scope, "p", statestore.Bytes, statestore.Bytes)
	r.byRow = statestore.NewMapView(scope, "r", statestore.Bytes, statestore.Nothing)
}

// excludes reports whether a row at that place would be past the limit.
func (r *ranking) excludes(cell *topCell, place []byte) bool {
	return cell.rows >= r.limit && bytes.Compare(place, cell.cutoff) > 0
}

// insert adds a row, whose place has the arrival from sortKeyEnd on. On insert-only input it must not be excluded.
func (r *ranking) insert(e entry, sortKeyEnd int) {
	excluded := r.excludes(r.cell, e.place)
	r.byPlace.Put(e.place, e.row)
	if r.updating {
		r.rowKey = append(r.copiesOf(e.place[:sortKeyEnd], e.row), e.place[sortKeyEnd:]...)
		r.byRow.Put(r.rowKey, struct{}{})
	}
	if r.cell.rows++; excluded {
		return
	}
	r.entered = append(r.entered, e)
	switch {
	case r.cell.rows == r.limit:
		r.cell.cutoff, _, _ = r.byPlace.Last()
	case r.cell.rows > r.limit:
		r.pushOutLast()
	}
}

func (r *ranking) pushOutLast() {
	last := entry{place: r.cell.cutoff}
	last.row, _ = r.byPlace.Get(last.place)
	r.cell.cutoff, _, _ = r.byPlace.Lower(last.place)
	if !r.updating {
		r.byPlace.Delete(last.place)
		r.cell.rows--
	}
	// In an update, it may be the row that the old half has just let in.
	if i := slices.IndexFunc(r.entered, last.samePlace); i >= 0 {
		r.entered = slices.Delete(r.entered, i, i+1)
	} else {
		r.left = append(r.left, last)
	}
}

// find looks for the earliest copy of a row, and appends its arrival to the sort key.
func (r *ranking) find(sortKey, row []byte) (place []byte, held bool) {
	copies := r.copiesOf(sortKey, row)
	key, _, found := r.byRow.Ceiling(copies)
	if !found || !bytes.HasPrefix(key, copies) {
		return sortKey, false
	}
	r.foundKey = key
	return append(sortKey, key[len(copies):]...), true
}

// copiesOf starts a key of byRow, in a buffer that lasts until the next call.
// The sort key keeps rows of like rank in the same blocks; digests alone would scatter them.
func (r *ranking) copiesOf(sortKey, row []byte) []byte {
	const enoughToCluster = 16
	sum := sha256.Sum256(row)
	r.rowKey = append(append(r.rowKey[:0], sortKey[:min(len(sortKey), enoughToCluster)]...), sum[:]...)
	return r.rowKey
}

// remove deletes the row that was last found.
func (r *ranking) remove(e entry) {
	excluded := r.excludes(r.cell, e.place)
	r.byPlace.Delete(e.place)
	r.byRow.Delete(r.foundKey)
	if r.cell.rows--; excluded {
		return
	}
	r.left = append(r.left, e)
	if r.cell.rows >= r.limit {
		var next entry
		next.place, next.row, _ = r.byPlace.Higher(r.cell.cutoff)
		r.cell.cutoff = next.place
		r.entered = append(r.entered, next)
	}
}

// appendTop appends the rows within the limit, in order.
func (r *ranking) appendTop(dst []entry) []entry {
	for place, row := range r.byPlace.All() {
		if dst = append(dst, entry{place, row}); int64(len(dst)) == min(r.limit, r.cell.rows) {
			break
		}
	}
	return dst
}

// undo turns the rows within the limit into those that were so at open.
func (r *ranking) undo(top []entry) []entry {
	for _, e := range r.entered {
		top = slices.DeleteFunc(top, e.samePlace)
	}
	for _, e := range r.left {
		i, _ := slices.BinarySearchFunc(top, e, func(a, b entry) int { return bytes.Compare(a.place, b.place) })
		top = slices.Insert(top, i, e)
	}
	return top
}

func (e entry) samePlace(other entry) bool { return bytes.Equal(e.place, other.place) }

// appendSortKey appends bytes that sort as order_by does. No stored value is a
// prefix of another, so inverting its bytes reverses its order; and none starts
// with 0xFF either way, which puts nulls last.
func appendSortKey(dst []byte, row record.Row, order []Order) []byte {
	for _, term := range order {
		v, start := row[term.Field], len(dst)
		if v.IsNull() {
			dst = append(dst, 0xFF)
			continue
		}
		if dst = record.AppendValue(dst, v); term.Descending {
			for i := start; i < len(dst); i++ {
				dst[i] = ^dst[i]
			}
		}
	}
	return dst
}

// topCodec stores the fields of a topCell in their order.
type topCodec struct{}

func (topCodec) Append(dst []byte, cell *topCell) []byte {
	dst = record.AppendInt(record.AppendUint(dst, uint64(cell.scope)), cell.rows)
	return append(record.AppendInt(dst, cell.latest), cell.cutoff...)
}

func (topCodec) Decode(src []byte, cell *topCell) error {
	r := record.NewReader(src)
	cell.scope, cell.rows, cell.latest = statestore.ScopeID(r.Uint()), r.Int(), r.Int()
	cell.cutoff = r.Rest()
	return r.Err()
}

func (topCodec) Size(cell *topCell) int { return int(unsafe.Sizeof(*cell)) + len(cell.cutoff) }
