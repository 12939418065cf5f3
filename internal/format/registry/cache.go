package registry

import (
	"slices"
	"sync"
	"time"

	"github.com/mullion/mullion/internal/format/document"
)

// The bounds of the cache. A compiled schema takes some ten times its text.
const (
	cachedSchemas = 1000
	cachedText    = 4 << 20
)

// absentFor is how long the registry's word that it lacks a schema holds. It
// spares a request for each record, and a replica that lags soon knows better.
const absentFor = time.Second

// replicaLag is how long a record may be ahead of the registry's replica that answers.
const replicaLag = 5 * time.Second

// A schema is what is known about an id.
type schema struct {
	id     int32
	format string
	read   func(into *document.Tree, data []byte) error
	// problem, if set, makes the records with this id bad. It reads on from "the value".
	problem error
	// missed is when the registry said that it lacks the schema, and zero for what cannot change.
	missed time.Time
	// size counts the text of the schema and its references.
	size int
}

// premature reports whether the schema was missed too soon after a record was
// written for that to count against the record. Counting from the record's own
// time, a stream of bad ids costs a constant delay and no throughput.
func (s *schema) premature(written time.Time) bool {
	return !s.missed.IsZero() && s.missed.Sub(written) < replicaLag && time.Until(written) < replicaLag
}

// serves reports whether a record that was written at the given time can go by s, without asking again.
func (s *schema) serves(written time.Time) bool {
	return s.missed.IsZero() || time.Since(s.missed) <= absentFor && !s.premature(written)
}

// A cache forgets the oldest schemas first.
type cache struct {
	mu    sync.RWMutex
	byID  map[int32]*schema
	order []*schema
	size  int
}

// get returns nil for an id that must be asked for, on behalf of a record written at that time.
func (c *cache) get(id int32, written time.Time) *schema {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s := c.byID[id]; s != nil && s.serves(written) {
		return s
	}
	return nil
}

func (c *cache) put(s *schema) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID = map[int32]*schema{}
	}
	if old := c.byID[s.id]; old != nil {
		c.drop(slices.Index(c.order, old))
	}
	for len(c.order) >= cachedSchemas || len(c.order) > 0 && c.size+s.size > cachedText {
		// Ids that name nothing go first, so that garbage cannot push real schemas out.
		c.drop(max(0, slices.IndexFunc(c.order, func(s *schema) bool { return s.problem != nil })))
	}
	c.byID[s.id], c.order, c.size = s, append(c.order, s), c.size+s.size
}

func (c *cache) drop(i int) {
	delete(c.byID, c.order[i].id)
	c.size -= c.order[i].size
	c.order = slices.Delete(c.order, i, i+1)
}
