package aggregates

import (
	"math"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/axiomhq/hyperloglog"

	"github.com/mullion/mullion/record"
)

// distinctSketch is approx_count_distinct: HyperLogLog with 2^14 registers, for
// a standard error of 0.81%, in a sparse form while it has few values.
type distinctSketch struct {
	sketch hyperloglog.Sketch
	// values bounds the number of distinct values from above. The library does
	// not tell its size, and its estimate is too slow to ask for that.
	values uint64
}

func (a *distinctSketch) accumulate(c *boundCall) {
	c.buffer = record.AppendValue(c.buffer[:0], c.args[0])
	a.sketch.Insert(c.buffer)
	a.values++
}

func (a *distinctSketch) merge(c *boundCall, from accumulator) {
	other := from.(*distinctSketch)
	a.values += other.values
	if err := a.sketch.Merge(&other.sketch); err != nil {
		c.fail(err)
	}
}

func (a *distinctSketch) result(*boundCall) record.Value {
	return record.Int(int64(a.sketch.Estimate()))
}

func (a *distinctSketch) encode(dst []byte) []byte {
	// Only a sketch that has had no value fails, and it is stored as no bytes.
	data, _ := a.sketch.MarshalBinary()
	return record.AppendBytes(dst, data)
}

func (a *distinctSketch) decode(r *record.Reader) error {
	data := r.Bytes()
	*a = distinctSketch{values: uint64(len(data)) / 2}
	if len(data) == 0 {
		return nil
	}
	return a.sketch.UnmarshalBinary(data)
}

func (a *distinctSketch) heap() int {
	const overhead, perValue, largest = 256, 8, 20 << 10
	return overhead + int(min(a.values, largest/perValue))*perValue
}

// percentileSketch is approx_percentile: a DDSketch, whose buckets each span a
// fixed ratio. Doubles that are not finite are counted neighbour it.
type percentileSketch struct {
	sketch    *ddsketch.DDSketch
	nonFinite nonFinite
}

const (
	sketchAccuracy = 0.01
	// sketchBuckets of each sign span 17 orders of magnitude. Past that, those nearest zero are joined.
	sketchBuckets = 2048
)

func (a *percentileSketch) open() *ddsketch.DDSketch {
	if a.sketch == nil {
		// It fails only for an accuracy outside 0..1.
		a.sketch, _ = ddsketch.LogCollapsingLowestDenseDDSketch(sketchAccuracy, sketchBuckets)
	}
	return a.sketch
}

func (a *percentileSketch) stores() [2]store.Store {
	return [...]store.Store{a.open().GetNegativeValueStore(), a.open().GetPositiveValueStore()}
}

func (a *percentileSketch) accumulate(c *boundCall) {
	f := c.args[0].Double()
	counted := a.nonFinite.add(f, 1)
	if counted {
		return
	}
	limit := a.open().MaxIndexableValue()
	if err := a.sketch.Add(max(-limit, min(f, limit))); err != nil {
		c.fail(err)
	}
}

func (a *percentileSketch) merge(c *boundCall, from accumulator) {
	other := from.(*percentileSketch)
	a.nonFinite.merge(other.nonFinite)
	if err := a.open().MergeWith(other.open()); err != nil {
		c.fail(err)
	}
}

func (a *percentileSketch) result(c *boundCall) record.Value {
	n := int64(a.open().GetCount()) + a.nonFinite.negative + a.nonFinite.positive + a.nonFinite.nan
	if n <= 0 {
		return record.Value{}
	}
	rank, weight := locate(c.fraction, n)
	return record.Double(interpolate(a.valueAt(rank), a.valueAt(rank+1), weight))
}

// valueAt estimates the value of a rank. The library's own quantile does not
// interpolate, so on few values it would be far from the exact percentile.
func (a *percentileSketch) valueAt(rank int64) float64 {
	negatives, positives := a.sketch.GetNegativeValueStore(), a.sketch.GetPositiveValueStore()
	finiteRank := float64(rank - a.nonFinite.negative)
	positiveRank := finiteRank - negatives.TotalCount() - a.sketch.GetZeroCount()
	switch {
	case finiteRank < 0:
		return math.Inf(-1)
	case finiteRank < negatives.TotalCount():
		return -a.sketch.Value(negatives.KeyAtRank(negatives.TotalCount() - 1 - finiteRank))
	case positiveRank < 0:
		return 0
	case positiveRank < positives.TotalCount():
		return a.sketch.Value(positives.KeyAtRank(positiveRank))
	case positiveRank < positives.TotalCount()+float64(a.nonFinite.positive):
		return math.Inf(1)
	}
	return math.NaN()
}

// encode writes the count of zeros, then for each sign the count and index of
// each bucket and a count of 0. The library's decoder would trust any index.
func (a *percentileSketch) encode(dst []byte) []byte {
	dst = record.AppendUint(a.nonFinite.encode(dst), uint64(a.open().GetZeroCount()))
	for _, buckets := range a.stores() {
		buckets.ForEach(func(index int, count float64) (stop bool) {
			dst = record.AppendInt(record.AppendUint(dst, uint64(count)), int64(index))
			return false
		})
		dst = record.AppendUint(dst, 0)
	}
	return dst
}

func (a *percentileSketch) decode(r *record.Reader) error {
	const widestIndex = 1 << 16 // that of the largest double is about 35,500
	a.sketch = nil
	a.nonFinite.decode(r)
	if err := a.open().AddWithCount(0, float64(r.Uint())); err != nil {
		return err
	}
	for _, buckets := range a.stores() {
		for count := r.Uint(); count > 0; count = r.Uint() {
			index := r.Int()
			if index < -widestIndex || index > widestIndex {
				return errMalformed
			}
			buckets.AddWithCount(int(index), float64(count))
		}
	}
	return nil
}

func (a *percentileSketch) heap() int {
	const overhead, spareBuckets, perBucket = 320, 64, 8
	size := overhead
	for _, buckets := range a.stores() {
		if !buckets.IsEmpty() {
			lowest, _ := buckets.MinIndex()
			highest, _ := buckets.MaxIndex()
			size += (highest - lowest + spareBuckets) * perBucket
		}
	}
	return size
}
