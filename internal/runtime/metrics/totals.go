package metrics

import (
	"maps"
	"sync"

	"github.com/mullion/mullion/internal/operator"
)

// Totals are the counts of an instance from which the page works out its rates.
type Totals struct {
	// Sources and Written are by topic, and Steps by id.
	Sources map[string]Flow  `json:"sources"`
	Steps   map[string]Flow  `json:"steps"`
	Written map[string]int64 `json:"written"`

	Commits       int64   `json:"commits"`
	CommitSeconds float64 `json:"commit_seconds"`
}

// A Flow counts what passed a source or a step. Rejected records or rows went to on_bad_record.
type Flow struct {
	In       int64 `json:"in"`
	Out      int64 `json:"out"`
	Rejected int64 `json:"rejected"`
	Late     int64 `json:"late"`
}

type runningTotals struct {
	sync.Mutex
	Totals
}

func newTotals() *runningTotals {
	return &runningTotals{Totals: Totals{Sources: map[string]Flow{}, Steps: map[string]Flow{}, Written: map[string]int64{}}}
}

func (r *runningTotals) read() Totals {
	r.Lock()
	defer r.Unlock()
	t := r.Totals
	t.Sources, t.Steps, t.Written = maps.Clone(t.Sources), maps.Clone(t.Steps), maps.Clone(t.Written)
	return t
}

func (r *runningTotals) written(topic string) int64 {
	r.Lock()
	defer r.Unlock()
	return r.Written[topic]
}

func (f Flow) plusSource(t *operator.SourceCounters) Flow {
	return Flow{In: f.In + t.Records, Out: f.Out + t.Records - t.Bad - t.Tombstones, Rejected: f.Rejected + t.Bad}
}

func (f Flow) plusStep(t *operator.Counters) Flow {
	for op := range t.In {
		f.In, f.Out = f.In+t.In[op], f.Out+t.Out[op]
	}
	f.Rejected += t.Rejected
	f.Late += t.Late
	return f
}
