package bench_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/bench"
	"github.com/mullion/mullion/integration/rig"
)

var bidCount = flag.Int("bids", 10_000_000, "how many bids the benchmark reads")

const (
	seed       = 1
	partitions = 4
)

func TestMain(m *testing.M) { rig.Main(m, rig.Defaults{Apache: true, Heavy: true}) }

// A workload is the file pipelines/NAME.yaml.
type workload struct {
	name string
	// fields are what it declares, and so what the floor extracts.
	fields string
	// upsert says that a result replaces the last one with its key.
	upsert bool
	// counted is what the field "bids" of its final rows adds up to.
	counted func(bids int) int
}

var workloads = []workload{
	{name: "tumbling", fields: "auction,price,ts", counted: times(1)},
	{name: "sliding", fields: "bidder,price,ts", counted: times(5)},
	{name: "sessions", fields: "bidder,price,ts", counted: times(1)},
	{name: "hot-items", fields: "auction,ts", counted: bidsOnHottest},
	{name: "auction-statistics", fields: "auction,price,ts", upsert: true, counted: times(1)},
	{name: "distinct-per-day", fields: "auction,bidder,price,ts", upsert: true, counted: times(1)},
	{name: "many-keys", fields: "auction,price", upsert: true, counted: times(1)},
}

func times(windows int) func(int) int { return func(bids int) int { return windows * bids } }

func bidsOnHottest(bids int) (sum int) {
	counts, highest := map[[2]int64]int{}, map[int64]int{}
	for bid := range bench.Bids(seed, bids) {
		for window := bid.Time/2000 - 4; window <= bid.Time/2000; window++ {
			key := [2]int64{window, bid.Auction}
			counts[key]++
			highest[window] = max(highest[window], counts[key])
		}
	}
	for _, n := range highest {
		sum += n
	}
	return sum
}

// BenchmarkWorkloads reports the CPU time per bid, user and system, of the
// whole process from start to exit, and the same for the floor.
func BenchmarkWorkloads(b *testing.B) {
	in := load(b, rig.Brokers(b), *bidCount)
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			var floor, mullion time.Duration
			for b.Loop() {
				floor += in.runFloor(b, w)
				mullion += in.runMullion(b, w)
			}
			records := float64(b.N * in.bids)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(mullion)/records, "cpu-ns/record")
			b.ReportMetric(float64(floor)/records, "floor-ns/record")
			b.ReportMetric(float64(mullion)/float64(floor), "x-floor")
		})
	}
}

func TestWorkloadsGiveTheirResults(t *testing.T) {
	in := load(t, rig.FakeBrokers(t), 20_000)
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			in.runFloor(t, w)
			in.runMullion(t, w)
		})
	}
}

type input struct {
	brokers []string
	topic   string
	bids    int
	sums    map[string]int64 // by field
}

func load(t testing.TB, brokers []string, bids int) input {
	p := rig.NewOn(t, brokers)
	p.CreateTopic("bids", partitions)
	producer := p.NewClient(kgo.DefaultProduceTopic(p.Topic("bids")), kgo.MaxBufferedRecords(50_000), kgo.ProducerLinger(time.Second))
	var auction, bidder, price, ts int64
	for bid := range bench.Bids(seed, bids) {
		auction, bidder, price, ts = auction+bid.Auction, bidder+bid.Bidder, price+bid.Price, ts+bid.Time
		producer.Produce(context.Background(), &kgo.Record{Key: strconv.AppendInt(nil, bid.Auction, 10), Value: bid.JSON()}, nil)
	}
	rig.Must(t, producer.Flush(context.Background()))
	if written := p.Ends("bids").Sum(); written != int64(bids) {
		t.Fatalf("the topic holds %d of %d bids", written, bids)
	}
	return input{brokers, p.Topic("bids"), bids, map[string]int64{"auction": auction, "bidder": bidder, "price": price, "ts": ts}}
}

func cpu(state *os.ProcessState) time.Duration { return state.UserTime() + state.SystemTime() }

func (in input) runFloor(t testing.TB, w workload) time.Duration {
	floor := exec.CommandContext(t.Context(), rig.Build(t, "./bench/floor"),
		"-brokers", strings.Join(in.brokers, ","), "-topic", in.topic, "-records", strconv.Itoa(in.bids), "-fields", w.fields)
	output, err := floor.CombinedOutput()
	var want int64
	for field := range strings.SplitSeq(w.fields, ",") {
		want += in.sums[field]
	}
	if err != nil || string(output) != fmt.Sprintln(want) {
		t.Fatalf("the floor printed %q, want %d; error %v", output, want, err)
	}
	return cpu(floor.ProcessState)
}

func (in input) runMullion(t testing.TB, w workload) time.Duration {
	p := rig.NewOn(t, in.brokers)
	p.Patience = 30 * time.Minute
	file, err := filepath.Abs(filepath.Join("pipelines", w.name+".yaml"))
	rig.Must(t, err)
	p.File = file
	instance := p.Instance()
	instance.Env = []string{"NAME=" + p.Name, "BIDS=" + in.topic}
	instance.RunToEnd("--flush")
	if got, want := countedIn(p, w), w.counted(in.bids); got != want {
		t.Fatalf("the results count %d bids, want %d", got, want)
	}
	return cpu(instance.Process().State())
}

func countedIn(p *rig.Pipeline, w workload) (sum int) {
	latest := map[string]int{}
	reader := p.Reader("out")
	defer reader.Close()
	reader.Drain(func(record *kgo.Record) {
		var row struct{ Bids int }
		rig.Must(p.T, json.Unmarshal(record.Value, &row))
		sum += row.Bids
		if w.upsert {
			sum -= latest[string(record.Key)]
			latest[string(record.Key)] = row.Bids
		}
	})
	return sum
}
