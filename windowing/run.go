package windowing

import (
	"bytes"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A run is a firing that reads or emits any number of rows. It goes through
// phases, and rests within them. A phase must be able to carry on from the
// progress and the cell as they were at any rest.
type run struct {
	table *table
	progress
	// cell is a copy, since the cache may drop the original at a rest.
	cell cell
	key  record.Row

	mayRest, rested bool
	work            int
	// err is the first failure in a call from users' code, which may ignore it.
	err error

	// keyState is a rich function's scope for the key, once usesKeyState is set.
	keyState     statestore.ScopeID
	usesKeyState bool
	// collected counts the results of the function's current call.
	collected uint64
}

// progress is the part of a run that outlasts a restart.
type progress struct {
	id []byte
	order
	phase uint8
	// position counts the results that the phase has dealt with.
	position uint64
	// marked are the last adjacent rows that the evictor chose. Earlier ones are in scratch.
	marked struct{ first, last uint64 }
	// results are the function's, of which there are total.
	results statestore.ScopeID
	total   uint64
	// journal can undo what a rich function has done to its state.
	journal, scratch statestore.ScopeID
	// group gathers stored rows for a Select.
	group aggregates.Group
}

// The position of a phase is part of the stored format.
var phases = [...]func(*run) error{
	(*run).markBefore,
	(*run).evict,
	(*run).retractSuperseded,
	(*run).apply,
	(*run).retractGone,
	(*run).emitFresh,
	(*run).markAfter,
	(*run).evict,
	(*run).retractExpired,
}

func (r *run) start(t *table, id []byte, c *cell, o order, mayRest bool) error {
	*r = run{table: t, progress: progress{id: id, order: o, group: r.group}, cell: *c, mayRest: mayRest}
	return r.finish()
}

func (r *run) resume(t *table, saved *progress, mayRest bool) error {
	c, err := t.open(saved.id)
	if err != nil {
		return err
	}
	*r = run{table: t, progress: *saved, cell: *c, mayRest: mayRest, rested: true}
	return r.finish()
}

func (r *run) finish() error {
	t := r.table
	r.key = t.keyValues()
	for ; int(r.phase) < len(phases); r.phase, r.position = r.phase+1, 0 {
		if err := phases[r.phase](r); r.err != nil {
			return r.err
		} else if err != nil {
			return err
		}
	}
	if r.rested {
		t.firing.Delete(nil)
	}
	return t.settle(r.id, r.writeBack(), r.order)
}

func (r *run) writeBack() *cell {
	if r.keyState != 0 {
		stored, _ := r.table.keyStates.Upsert(r.table.key)
		*stored = r.keyState
	}
	c, _ := r.table.cells.Upsert(r.id)
	*c = r.cell
	return c
}

// spend accounts for a row, and rests if enough were handled. It reports whether to go on.
func (r *run) spend(row record.Row) bool {
	const overhead = 128
	if r.work += overhead + row.Size(); r.err == nil && r.mayRest && r.work >= r.table.restAfter {
		r.work, r.rested = 0, true
		r.writeBack()
		saved, _ := r.table.firing.Upsert(nil)
		*saved = r.progress
		saved.id = bytes.Clone(r.id)
		r.err = r.table.rest()
	}
	return r.err == nil
}

// elements yields the window's stored rows by arrival.
func (r *run) elements(yield func(Element) bool) {
	for arrival, e := range r.table.rowsOf(&r.cell).All() {
		if e.Arrival = arrival; !r.spend(e.Row) || !yield(e) {
			return
		}
	}
}

func (r *run) rows(yield func(record.Row) bool) {
	for e := range r.elements {
		if !yield(e.Row) {
			return
		}
	}
}

func (r *run) scope(id *statestore.ScopeID) statestore.Scope { return r.table.env.Region.Scope(id) }

func (r *run) userScope(id *statestore.ScopeID) statestore.Scope {
	if !r.mayRest {
		return r.scope(id)
	}
	return r.scope(id).Journaled(r.scope(&r.journal))
}

func (r *run) keyScope() *statestore.ScopeID {
	if !r.usesKeyState {
		r.usesKeyState = true
		if stored := r.table.keyStates.Get(r.table.key); stored != nil {
			r.keyState = *stored
		}
	}
	return &r.keyState
}

// progressCodec writes the id, a byte of closed<<3 | ending<<2 | action, the
// phase, the numbers in the order of their fields, and any group.
type progressCodec struct{ selector *selector }

func (p *progress) numbers() [7]*uint64 {
	return [...]*uint64{
		&p.position, &p.marked.first, &p.marked.last, (*uint64)(&p.results), &p.total,
		(*uint64)(&p.journal), (*uint64)(&p.scratch),
	}
}

func (c progressCodec) Append(dst []byte, p *progress) []byte {
	flags := byte(p.action)
	if p.ending {
		flags |= 1 << 2
	}
	if p.closed {
		flags |= 1 << 3
	}
	dst = append(record.AppendBytes(dst, p.id), flags, p.phase)
	for _, n := range p.numbers() {
		dst = record.AppendUint(dst, *n)
	}
	if c.selector != nil {
		dst = c.selector.Append(dst, &p.group)
	}
	return dst
}

func (c progressCodec) Decode(src []byte, p *progress) error {
	r := record.NewReader(src)
	p.id = r.Bytes()
	flags := r.Byte()
	p.order = order{action: TriggerResult(flags) & FireAndPurge, ending: flags&(1<<2) != 0, closed: flags&(1<<3) != 0}
	p.phase = r.Byte()
	for _, n := range p.numbers() {
		*n = r.Uint()
	}
	if c.selector != nil {
		return c.selector.Decode(&r, &p.group)
	}
	return r.Err()
}

func (progressCodec) Size(p *progress) int { return int(unsafe.Sizeof(*p)) + len(p.id) }
