package fetch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where a record batch keeps the fields that delimit it.
const (
	lengthAt          = 8
	bodyAt            = 12
	magicAt           = 16
	lastOffsetDeltaAt = 23
	recordCountAt     = 57
	shortestBatch     = 26 // an empty message of the oldest format
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// A chunk is the whole batches that one response held for one partition.
type chunk struct {
	batches []byte
	// aborted lists, by first offset, the aborted transactions that are still
	// ahead; aborting holds the producers of those that have begun.
	aborted  []abortedTransaction
	aborting []int64
}

// newChunk also returns the offset after the chunk's last batch.
func newChunk(p *kmsg.FetchResponseTopicPartition) (c chunk, next int64) {
	whole := 0
	for {
		size, after := measure(p.RecordBatches[whole:])
		if size == 0 {
			break
		}
		whole, next = whole+size, after
	}
	// Redpanda does not sort them.
	slices.SortFunc(p.AbortedTransactions, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return chunk{batches: p.RecordBatches[:whole], aborted: p.AbortedTransactions}, next
}

// measure returns the size of the first batch and the offset after it, or 0 if
// the batch is cut off, as the last of a response may be.
func measure(batches []byte) (size int, next int64) {
	if len(batches) < shortestBatch {
		return 0, 0
	}
	size = bodyAt + int(binary.BigEndian.Uint32(batches[lengthAt:]))
	if size < shortestBatch || size > len(batches) {
		return 0, 0
	}
	next = int64(binary.BigEndian.Uint64(batches)) + 1
	if batches[magicAt] >= 2 && size >= lastOffsetDeltaAt+4 {
		next += int64(binary.BigEndian.Uint32(batches[lastOffsetDeltaAt:]))
	}
	return size, next
}

// leastDecoded returns the memory that the first batch takes once decoded, if it is not compressed.
func (c *chunk) leastDecoded() int {
	size, _ := measure(c.batches)
	if c.batches[magicAt] < 2 || size < recordCountAt+4 {
		return size
	}
	return size + int(binary.BigEndian.Uint32(c.batches[recordCountAt:]))*int(unsafe.Sizeof(kgo.Record{}))
}

// decodeNext takes the first batch off the chunk. It returns its committed data
// records from an offset on, which live in d, and the offset after it.
func (c *chunk) decodeNext(d *decoder, p Partition, from int64) ([]*kgo.Record, int64, error) {
	size, next := measure(c.batches)
	opts := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, Topic: p.Topic, Partition: p.Index, Pools: d.pools}
	d.answer = kmsg.FetchResponseTopicPartition{Partition: p.Index, RecordBatches: c.batches[:size]}
	decoded, reached := kgo.ProcessFetchPartition(opts, &d.answer, d, nil)
	if decoded.Err != nil {
		return nil, 0, decoded.Err
	}
	if reached < next {
		return nil, 0, errors.New("a batch holds fewer records than it declares")
	}
	if c.batches = c.batches[size:]; len(c.batches) == 0 {
		c.batches = nil // or it would pin the buffer
	}
	if len(decoded.Records) == 0 || !c.committed(decoded.Records[0], next) {
		return nil, next, nil
	}
	return decoded.Records, next, nil
}

// committed reports whether the batch that ends before next is data that was not aborted.
func (c *chunk) committed(first *kgo.Record, next int64) bool {
	for len(c.aborted) > 0 && c.aborted[0].FirstOffset < next {
		c.aborting = append(c.aborting, c.aborted[0].ProducerID)
		c.aborted = c.aborted[1:]
	}
	if !first.Attrs.IsControl() {
		return !first.Attrs.IsTransactional() || !slices.Contains(c.aborting, first.ProducerID)
	}
	// A marker's key is a version and a type; type 0 aborts.
	if len(first.Key) >= 4 && binary.BigEndian.Uint16(first.Key[2:]) == 0 {
		c.aborting = slices.DeleteFunc(c.aborting, func(id int64) bool { return id == first.ProducerID })
	}
	return false
}

// A decoder is the memory in which one batch is decoded. To franz-go it is a
// pool that always hands out the same slices, so nothing needs recycling.
type decoder struct {
	pools        []kgo.Pool
	decompressor kgo.Decompressor
	answer       kmsg.FetchResponseTopicPartition
	records      []kgo.Record
	plain        []byte
}

var decoders = sync.Pool{New: func() any {
	d := &decoder{}
	d.pools = []kgo.Pool{d}
	d.decompressor = kgo.DefaultDecompressor(d)
	return d
}}

func (d *decoder) GetRecords(n int) []kgo.Record {
	d.records = slices.Grow(d.records[:0], n)
	return d.records[:0:n]
}

func (d *decoder) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return d.plain }
func (d *decoder) PutRecords([]kgo.Record)                                    {}
func (d *decoder) PutDecompressBytes([]byte)                                  {}

// Decompress keeps the buffer as it has grown.
func (d *decoder) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	plain, err := d.decompressor.Decompress(src, codec)
	if err == nil {
		d.plain = plain
	}
	return plain, err
}

// Millis returns a record's timestamp. franz-go multiplies it by 10^6, which
// wraps after the year 2262, so that microseconds written by mistake could pass
// for a plausible time. Dividing modulo 2^58 undoes that.
func Millis(r *kgo.Record) int64 {
	const inverseOf15625 = 0x790fb65668c26139
	return int64(uint64(r.Timestamp.UnixNano())*inverseOf15625) >> 6
}
