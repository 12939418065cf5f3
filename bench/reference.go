package bench

import (
	"cmp"
	"iter"
	"slices"
)

const (
	windowSize  = 10_000
	windowSlide = 2000
	sessionGap  = 10_000
	dayMillis   = 86_400_000
)

// A reference computes a workload's final rows in one batch.
type reference func(bids iter.Seq[Bid], emit emitter)

// An emitter takes a row. Every value here is exact in a float64.
type emitter func(row ...float64)

func (emit emitter) ints(values ...int64) {
	row := make([]float64, len(values))
	for i, value := range values {
		row[i] = float64(value)
	}
	emit(row...)
}

type totals struct{ bids, total, highest int64 }

func (t totals) with(price int64) totals {
	return totals{t.bids + 1, t.total + price, max(t.highest, price)}
}

type keyAt struct{ key, start int64 }

func windowTotals(bids iter.Seq[Bid], key func(Bid) int64, slide int64) map[keyAt]totals {
	windows := map[keyAt]totals{}
	for bid := range bids {
		for start := bid.Time - bid.Time%slide; start > bid.Time-windowSize && !bid.closing(); start -= slide {
			window := keyAt{key(bid), start}
			windows[window] = windows[window].with(bid.Price)
		}
	}
	return windows
}

func fixedWindows(key func(Bid) int64, slide int64) reference {
	return func(bids iter.Seq[Bid], emit emitter) {
		for w, t := range windowTotals(bids, key, slide) {
			emit.ints(w.key, w.start, w.start+windowSize, t.bids, t.total, t.highest)
		}
	}
}

func sessions(bids iter.Seq[Bid], emit emitter) {
	type offer struct{ time, price int64 }
	byBidder := map[int64][]offer{}
	for bid := range bids {
		if !bid.closing() {
			byBidder[bid.Bidder] = append(byBidder[bid.Bidder], offer{bid.Time, bid.Price})
		}
	}
	for bidder, offers := range byBidder {
		slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.time, b.time) })
		var t totals
		for i, o := range offers {
			t = t.with(o.price)
			if end := o.time + sessionGap; i+1 == len(offers) || offers[i+1].time > end {
				emit.ints(bidder, offers[i+1-int(t.bids)].time, end, t.bids, t.total, t.highest)
				t = totals{}
			}
		}
	}
}

func hotItems(bids iter.Seq[Bid], emit emitter) {
	type item struct{ auction, bids int64 }
	hottest := map[int64]item{}
	for w, t := range windowTotals(bids, auctionOf, windowSlide) {
		if best := hottest[w.start]; t.bids > best.bids || t.bids == best.bids && w.key < best.auction {
			hottest[w.start] = item{w.key, t.bids}
		}
	}
	for start, best := range hottest {
		emit.ints(best.auction, start, start+windowSize, best.bids)
	}
}

func (b Bid) day() int64 { return b.Time - b.Time%dayMillis }

// band is 0, 1 or 2 for a low, middle or high price.
func (b Bid) band() int {
	switch {
	case b.Price < 10_000:
		return 0
	case b.Price < 1_000_000:
		return 1
	}
	return 2
}

func auctionStatistics(bids iter.Seq[Bid], emit emitter) {
	type statistics struct {
		totals
		lowest int64
		bands  [3]float64
	}
	groups := map[keyAt]statistics{}
	for bid := range bids {
		group := keyAt{bid.Auction, bid.day()}
		s := groups[group]
		s.totals, s.lowest = s.with(bid.Price), min(cmp.Or(s.lowest, bid.Price), bid.Price)
		s.bands[bid.band()]++
		groups[group] = s
	}
	for group, s := range groups {
		count, total := float64(s.bids), float64(s.total)
		emit(float64(group.key), float64(group.start), count, s.bands[0], s.bands[1], s.bands[2],
			float64(s.lowest), float64(s.highest), total/count, total)
	}
}

func distinctPerDay(bids iter.Seq[Bid], emit emitter) {
	const bidsAt, biddersAt, auctionsAt, columns = 0, 4, 8, 12
	type sighting struct {
		day, id int64
		column  int
	}
	days, seen := map[int64][columns]int64{}, map[sighting]bool{}
	for bid := range bids {
		counts := days[bid.day()]
		for _, band := range []int{0, 1 + bid.band()} {
			counts[bidsAt+band]++
			for _, s := range []sighting{{bid.day(), bid.Bidder, biddersAt + band}, {bid.day(), bid.Auction, auctionsAt + band}} {
				if !seen[s] {
					seen[s] = true
					counts[s.column]++
				}
			}
		}
		days[bid.day()] = counts
	}
	for day, counts := range days {
		emit.ints(append([]int64{day}, counts[:]...)...)
	}
}

func retractions(bids iter.Seq[Bid], emit emitter) {
	held := map[int64][]int64{}
	for bid := range bids {
		if prices := held[bid.Auction]; bid.Retracts {
			earliest := slices.Index(prices, bid.Price)
			held[bid.Auction] = slices.Delete(prices, earliest, earliest+1)
		} else {
			held[bid.Auction] = append(prices, bid.Price)
		}
	}
	for auction, prices := range held {
		var t totals
		for _, price := range prices {
			t = t.with(price)
		}
		if t.bids > 0 {
			emit.ints(auction, t.bids, prices[t.bids-1], slices.Min(prices), t.total)
		}
	}
}

func manyKeys(bids iter.Seq[Bid], emit emitter) {
	counts := map[[2]int64]int64{}
	for bid := range bids {
		counts[[2]int64{bid.Auction, bid.Price}]++
	}
	for key, count := range counts {
		emit.ints(key[0], key[1], count)
	}
}

func runningTotals(key func(Bid) int64) reference {
	return func(bids iter.Seq[Bid], emit emitter) {
		groups := map[int64]totals{}
		for bid := range bids {
			groups[key(bid)] = groups[key(bid)].with(bid.Price)
		}
		for id, t := range groups {
			emit.ints(id, t.bids, t.total)
		}
	}
}
