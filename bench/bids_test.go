package bench_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/mullion/mullion/bench"
)

func TestBidsDependOnlyOnTheSeed(t *testing.T) {
	bids := slices.Collect(bench.Bids(1, 1000))
	if !slices.Equal(bids, slices.Collect(bench.Bids(1, 2000))[:1000]) {
		t.Error("one seed gave two streams")
	}
	if slices.Equal(bids, slices.Collect(bench.Bids(2, 1000))) {
		t.Error("two seeds gave one stream")
	}
}

func TestBidsHaveTheirStatedShape(t *testing.T) {
	const rounds = 1000
	auctions, bidders := map[int64]bool{}, map[int64]bool{}
	var newest, disordered int64
	for bid := range bench.Bids(1, 46*rounds) {
		if text := bid.JSON(); len(text) != bench.BidSize || !json.Valid(text) {
			t.Fatalf("%d bytes: %s", len(text), text)
		}
		if bid.Time < newest-bench.MaxDisorder {
			t.Fatalf("a bid is %d ms behind", newest-bid.Time)
		}
		if bid.Time < newest {
			disordered++
		}
		newest, auctions[bid.Auction], bidders[bid.Bidder] = max(newest, bid.Time), true, true
	}
	// The newest ids may have had no bid yet.
	if len(auctions) < 2.9*rounds || len(auctions) > 3*rounds || len(bidders) < 0.9*rounds || len(bidders) > rounds || disordered == 0 {
		t.Errorf("%d auctions, %d bidders and %d bids out of order in %d rounds", len(auctions), len(bidders), disordered, rounds)
	}
}

func TestLargestBidFits(t *testing.T) {
	bid := bench.Bid{Auction: 9_999_999, Bidder: 9_999_999, Price: 99_999_999, Time: 1_704_067_200_000, Channel: "android"}
	if text := bid.JSON(); len(text) != bench.BidSize {
		t.Errorf("%d bytes: %s", len(text), text)
	}
}
