package bench

import (
	"embed"
	"slices"
	"strings"
)

// Pipelines holds pipelines/NAME.yaml for each workload.
//
//go:embed pipelines
var Pipelines embed.FS

// A Workload is one query, which every engine runs in its own language.
type Workload struct {
	Name  string
	Shape Shape
	// Fields are those that it reads, and so what the floor extracts.
	Fields []string
	// Columns are those of its results.
	Columns []string
	// Key is the leading columns that name a running result, which later ones
	// replace. Windows have none: each of their results is final.
	Key []string

	reference reference
}

var words = strings.Fields

// Workloads are all the queries whose results can be checked.
var Workloads = []Workload{
	{
		Name: "tumbling", Fields: words("auction price ts"), reference: fixedWindows(auctionOf, windowSize),
		Columns: words("auction window_start window_end bids total highest"),
	},
	{
		Name: "sliding", Fields: words("bidder price ts"), reference: fixedWindows(bidderOf, windowSlide),
		Columns: words("bidder window_start window_end bids total highest"),
	},
	{
		Name: "sessions", Fields: words("bidder price ts"), reference: sessions,
		Columns: words("bidder window_start window_end bids total highest"),
	},
	{
		Name: "hot-items", Fields: words("auction ts"), reference: hotItems,
		Columns: words("auction window_start window_end bids"),
	},
	{
		Name: "auction-statistics", Fields: words("auction price ts"), reference: auctionStatistics,
		Columns: words("auction day bids low middle high lowest highest mean total"), Key: words("auction day"),
	},
	{
		Name: "distinct-per-day", Fields: words("auction bidder price ts"), reference: distinctPerDay,
		Columns: words(`day bids low_bids middle_bids high_bids bidders low_bidders middle_bidders high_bidders
			auctions low_auctions middle_auctions high_auctions`), Key: words("day"),
	},
	{
		Name: "retractions", Shape: Retracting, Fields: words("auction price"), reference: retractions,
		Columns: words("auction bids latest lowest total"), Key: words("auction"),
	},
	{
		Name: "many-keys", Fields: words("auction price"), reference: manyKeys,
		Columns: words("auction price bids"), Key: words("auction price"),
	},
	{
		Name: "total-by-auction", Fields: words("auction price"), reference: runningTotals(auctionOf),
		Columns: words("auction bids total"), Key: words("auction"),
	},
	{
		Name: "total-by-bidder", Fields: words("bidder price"), reference: runningTotals(bidderOf),
		Columns: words("bidder bids total"), Key: words("bidder"),
	},
}

// Find returns the workload of that name.
func Find(name string) (Workload, bool) {
	i := slices.IndexFunc(Workloads, func(w Workload) bool { return w.Name == name })
	if i < 0 {
		return Workload{}, false
	}
	return Workloads[i], true
}

// Windowed reports whether the results are those of windows.
func (w Workload) Windowed() bool { return w.Key == nil }

// Expected is the final table for a stream, computed with maps and no engine.
func (w Workload) Expected(s Stream) (table Digest) {
	w.reference(s.All(), func(row ...float64) { table.add(hashRow(row)) })
	return table
}

// FieldSum is what the floor prints for a stream.
func (w Workload) FieldSum(s Stream) (sum int64) {
	for _, name := range w.Fields {
		field := FieldOf[name]
		for bid := range s.All() {
			sum += field(bid)
		}
	}
	return sum
}

// FieldOf reads a bid's integer fields by their names in JSON.
var FieldOf = map[string]func(Bid) int64{
	"auction": auctionOf,
	"bidder":  bidderOf,
	"price":   func(b Bid) int64 { return b.Price },
	"ts":      func(b Bid) int64 { return b.Time },
}

func auctionOf(b Bid) int64 { return b.Auction }
func bidderOf(b Bid) int64  { return b.Bidder }
