// Package paused stores the output that an operator has paused, and the input that waits behind it.
//
// While any output of an operator is paused, all its further input waits, whatever its key. That keeps the
// state under a cursor from changing, and it keeps the order of the output across keys. Say a row moves from
// group a of a ranked top to group b, and the sink's key is the row's id. If b's insertion could overtake the
// paused deletion from a, the sink would end with a tombstone for a row that exists.
package paused

import (
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A Queue is a durable list of jobs, which run in order. A job is an operator's own cell: a change that waits,
// or a cursor that says what is left of its output. Its key is its number in the queue, as a uint.
type Queue[Job any] struct {
	region statestore.Region
	tag    byte
	codec  statestore.CellCodec[Job]
	jobs   *statestore.OrderedCells[Job]
	// The jobs have the numbers [head, tail).
	head, tail uint64
	key        []byte
}

// NewQueue returns the queue that has the given tag in a region.
func NewQueue[Job any](region statestore.Region, tag byte, codec statestore.CellCodec[Job]) *Queue[Job] {
	q := &Queue[Job]{region: region, tag: tag, codec: codec, jobs: statestore.NewOrderedCells(region, tag, codec)}
	for key := range q.jobs.Ascend(nil, nil) {
		q.head = numberOf(key)
		break
	}
	for key := range q.jobs.Descend(nil, nil) {
		q.tail = numberOf(key) + 1
		break
	}
	return q
}

func numberOf(key []byte) uint64 {
	r := record.NewReader(key)
	return r.Uint()
}

func (q *Queue[Job]) keyOf(number uint64) []byte {
	q.key = record.AppendUint(q.key[:0], number)
	return q.key
}

// Empty reports whether nothing is paused, so that a change may be applied at once.
func (q *Queue[Job]) Empty() bool { return q.head == q.tail }

// Push adds a job at the end, and takes over the memory that it points to.
func (q *Queue[Job]) Push(job Job) {
	cell, _ := q.jobs.Upsert(q.keyOf(q.tail))
	*cell = job
	q.tail++
}

// Run empties the queue. Step does one Slice of a job, and either finishes it or moves its cursor. Yield
// follows each step, and may Push.
func (q *Queue[Job]) Run(step func(*Job) (done bool, err error), yield func() error) error {
	for !q.Empty() {
		job := q.jobs.Edit(q.keyOf(q.head))
		if err := q.region.Err(); err != nil {
			return err
		}
		done, err := step(job)
		if err != nil {
			return err
		}
		if done {
			q.pop()
		}
		if err := yield(); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue[Job]) pop() {
	q.jobs.Delete(q.keyOf(q.head))
	q.head++
	if q.Empty() {
		// Starting over reuses the cache's entry, where rising numbers would leave one behind for each job.
		q.head, q.tail = 0, 0
	}
}

// CopyFrom appends jobs of the same queue in another task's store, in their order. Adopt reports whether a
// job belongs here, and if so copies the scopes that it owns.
func (q *Queue[Job]) CopyFrom(from statestore.Region, adopt func(*Job) (bool, error), yield func() error) error {
	for _, job := range statestore.NewCells(from, q.tag, q.codec).All() {
		adopted, err := adopt(job)
		if err != nil {
			return err
		}
		if adopted {
			q.Push(*job)
		}
		if err := yield(); err != nil {
			return err
		}
	}
	return from.Err()
}
