package bench

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Partitions is how many every input and output topic has.
	Partitions = 4
	// Seed picks the bids of every Stream.
	Seed = 1

	closingBids = 32
	// closingGap exceeds the longest window plus MaxDisorder.
	closingGap  = 12_000
	uniformKeys = 10_000
	retractable = 1000
)

// A Shape is a variation on the stream of Bids.
type Shape string

const (
	// Plain is the bids as they are.
	Plain Shape = ""
	// Retracting makes every third record withdraw one of a thousand recent bids.
	Retracting Shape = "retracting"
	// UniformKeys draws auctions and bidders evenly from 10,000.
	UniformKeys Shape = "uniform"
	// OneKey is UniformKeys with half of all bids on one auction and bidder.
	OneKey Shape = "one-key"
)

// A Stream is the input of one run.
type Stream struct {
	Shape Shape
	Size  int
}

// All yields Size records, and then the few that close the last windows.
func (s Stream) All() iter.Seq[Bid] {
	return func(yield func(Bid) bool) {
		reshape := s.Shape.reshaper()
		for bid := range Bids(Seed, s.Size) {
			if !yield(reshape(bid)) {
				return
			}
		}
		s.Closing(0)(yield)
	}
}

// Closing yields bids for every partition that are so far past the stream's
// end, plus delay in milliseconds, that all its windows close. Their own
// windows stay open, and their ids are below those of real bids.
func (s Stream) Closing(delay int64) iter.Seq[Bid] {
	return func(yield func(Bid) bool) {
		end := firstTime + int64(s.Size)*roundMillis/bidsPerRound
		for id := range int64(closingBids) {
			if !yield(Bid{Auction: id, Bidder: id, Price: 100, Time: end + closingGap + delay, Channel: channels[0]}) {
				return
			}
		}
	}
}

func (b Bid) closing() bool { return b.Auction < firstID }

func (s Shape) reshaper() func(Bid) Bid {
	random := rand.New(rand.NewPCG(Seed, 1))
	switch s {
	case Retracting:
		return retractor(random)
	case UniformKeys, OneKey:
		return func(bid Bid) Bid {
			bid.Auction, bid.Bidder = firstID+random.Int64N(uniformKeys), firstID+random.Int64N(uniformKeys)
			if s == OneKey && random.IntN(2) == 0 {
				bid.Auction, bid.Bidder = firstID, firstID
			}
			return bid
		}
	}
	return func(bid Bid) Bid { return bid }
}

func retractor(random *rand.Rand) func(Bid) Bid {
	var live []Bid
	take := func() Bid {
		i, last := random.IntN(len(live)), len(live)-1
		bid := live[i]
		live[i], live = live[last], live[:last]
		return bid
	}
	seen := 0
	return func(bid Bid) Bid {
		if seen++; seen%3 == 0 {
			bid = take()
			bid.Retracts = true
			return bid
		}
		if len(live) == retractable {
			take()
		}
		live = append(live, bid)
		return bid
	}
}

// Record is a bid as it is written to Kafka. A Retracting stream names each
// change twice, so that all engines read the same bytes: "op" is Mullion's
// retract format, and "type" is Maxwell's, which Flink SQL reads.
func (s Shape) Record(topic string, bid Bid) *kgo.Record {
	value := bid.JSON()
	if s == Retracting {
		head := `{"op":"+I","type":"insert","data":`
		if bid.Retracts {
			head = `{"op":"-D","type":"delete","data":`
		}
		value = slices.Concat([]byte(head), value, []byte("}"))
	}
	return &kgo.Record{Topic: topic, Key: strconv.AppendInt(nil, bid.Auction, 10), Value: value}
}

// Produce writes bids to a topic, and returns once all are acknowledged.
func (s Shape) Produce(ctx context.Context, client *kgo.Client, topic string, bids iter.Seq[Bid]) error {
	outcome := kgo.AbortingFirstErrPromise(client)
	for bid := range bids {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		client.Produce(ctx, s.Record(topic, bid), outcome.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return outcome.Err()
}
