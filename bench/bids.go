// Package bench measures what Mullion costs per record, on a seeded stream of
// bids shaped like those of the Nexmark benchmark.
package bench

import (
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
)

const (
	// BidSize is the length of a bid's JSON.
	BidSize = 140
	// MaxDisorder is how far, in milliseconds, a bid may be behind the newest.
	MaxDisorder = 1000

	// Each round of 46 bids opens three auctions and brings one bidder.
	bidsPerRound     = 46
	auctionsPerRound = 3
	roundMillis      = 5

	firstID       = 1000
	firstTime     = 1_704_067_200_000 // 2024-01-01
	openAuctions  = 100
	activeBidders = 1000
	hotEvery      = 100 // One id in a hundred is hot while it is the newest such.
)

var channels = [...]string{"web", "ios", "android", "partner"}

// A Bid is one record of the stream. Its Kafka key is the auction.
type Bid struct {
	Auction, Bidder, Price, Time int64
	Channel                      string
	// Retracts says that this record withdraws an equal, earlier bid.
	Retracts bool
	token    uint64
}

// Bids yields the first n bids of a seed's stream: 9,200 to a second of event
// time, half of them for the hot auction, three quarters from the hot bidder,
// and one in ten out of order.
func Bids(seed uint64, n int) iter.Seq[Bid] {
	return func(yield func(Bid) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(newest, recent int64, hotShare float64) int64 {
			if random.Float64() < hotShare {
				return firstID + newest - newest%hotEvery
			}
			return firstID + newest - random.Int64N(min(recent, newest+1))
		}
		for i := range int64(n) {
			round := i / bidsPerRound
			bid := Bid{
				Auction: pick((round+1)*auctionsPerRound-1, openAuctions, 0.5),
				Bidder:  pick(round, activeBidders, 0.75),
				Price:   int64(100 * math.Pow(10, 6*random.Float64())),
				Time:    firstTime + i*roundMillis/bidsPerRound,
				Channel: channels[random.IntN(len(channels))],
				token:   random.Uint64(),
			}
			if random.IntN(10) == 0 {
				bid.Time -= random.Int64N(MaxDisorder)
			}
			if !yield(bid) {
				return
			}
		}
	}
}

// JSON is the bid as a record's value. The path of its URL pads it to BidSize,
// with random letters so that it compresses no better than real data.
func (b Bid) JSON() []byte {
	const urlStart, urlEnd = `,"url":"https://example.com/`, `"}`
	text := make([]byte, 0, BidSize)
	text = strconv.AppendInt(append(text, `{"auction":`...), b.Auction, 10)
	text = strconv.AppendInt(append(text, `,"bidder":`...), b.Bidder, 10)
	text = strconv.AppendInt(append(text, `,"price":`...), b.Price, 10)
	text = append(append(text, `,"channel":"`...), b.Channel...)
	text = strconv.AppendInt(append(text, `","ts":`...), b.Time, 10)
	text = append(text, urlStart...)
	var letters rand.PCG
	letters.Seed(b.token, 0)
	for len(text) < BidSize-len(urlEnd) {
		text = append(text, 'a'+byte(letters.Uint64()%26))
	}
	return append(text, urlEnd...)
}
