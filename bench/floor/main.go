// Command floor does the least that any Go processor must: it consumes a topic
// with franz-go, validates each value as JSON and extracts some integer fields.
// It prints their sum.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	brokers := flag.String("brokers", "", "the brokers' addresses")
	topic := flag.String("topic", "bids", "the topic to read from its start")
	records := flag.Int("records", 0, "how many records to read")
	fields := flag.String("fields", "auction,price,ts", "the integer fields to extract")
	flag.Parse()

	// The live heap is a few fetches, so at the default it would be collected all the time.
	debug.SetGCPercent(400)
	sum, err := consume(strings.Split(*brokers, ","), *topic, *records, strings.Split(*fields, ","))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum)
}

func consume(brokers []string, topic string, records int, fields []string) (int64, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.WithPools(new(pools)),
	)
	if err != nil {
		return 0, err
	}
	defer client.Close()

	e := extractor{fields: fields}
	for records > 0 {
		fetches := client.PollFetches(context.Background())
		if err := fetches.Err(); err != nil {
			return 0, err
		}
		for record := range fetches.RecordsAll() {
			if err := e.extract(record.Value); err != nil {
				return 0, fmt.Errorf("partition %d offset %d: %w", record.Partition, record.Offset, err)
			}
			record.Recycle()
			records--
		}
	}
	return e.sum, nil
}

type extractor struct {
	fields  []string
	decoder jx.Decoder
	sum     int64
}

func (e *extractor) extract(value []byte) error {
	e.decoder.ResetBytes(value)
	if err := e.decoder.ObjBytes(e.field); err != nil {
		return err
	}
	if e.decoder.Next() != jx.Invalid {
		return errors.New("text follows the object")
	}
	return nil
}

func (e *extractor) field(d *jx.Decoder, key []byte) error {
	if string(key) == "data" { // A change holds its bid there.
		return d.ObjBytes(e.field)
	}
	if !slices.Contains(e.fields, string(key)) {
		return d.Skip()
	}
	n, err := d.Int64()
	e.sum += n
	return err
}

// pools lets the client reuse its records and decompressed batches.
type pools struct {
	records freeList[kgo.Record]
	bytes   freeList[byte]
}

var (
	_ kgo.PoolRecords         = (*pools)(nil)
	_ kgo.PoolDecompressBytes = (*pools)(nil)
)

func (p *pools) GetRecords(n int) []kgo.Record { return p.records.get(n) }
func (p *pools) PutRecords(s []kgo.Record)     { p.records.put(s) }
func (p *pools) PutDecompressBytes(s []byte)   { p.bytes.put(s) }

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.bytes.get(4 * len(compressed))
}

// A freeList, unlike a sync.Pool, keeps its slices through a collection.
type freeList[T any] struct {
	mu   sync.Mutex
	free [][]T
}

func (l *freeList[T]) get(n int) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.free) > 0 {
		s := l.free[len(l.free)-1]
		l.free = l.free[:len(l.free)-1]
		if cap(s) >= n {
			return s[:0]
		}
	}
	return make([]T, 0, n+n/4)
}

func (l *freeList[T]) put(s []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = append(l.free, s)
}
