// Package commit writes one Kafka transaction at a time: results, changelog
// records and input offsets together, and only while the process still owns
// the tasks that they come from.
//
// After any error the outcome is unknown. The caller must then discard all
// that it holds in memory and start again with a new Producer, whose start
// settles whatever this one left open.
package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
)

// errTimeout is the cause when a transaction's records took too long to write.
var errTimeout = errors.New("the transaction timed out")

// Options configure a Producer.
type Options struct {
	Plan     *plan.Plan
	Cluster  *cluster.Cluster
	Topics   cluster.Topics
	Instance string
	// TransactionVersion is the level of the cluster's transaction.version.
	TransactionVersion int16
	Member             *Member
}

// A Producer commits transactions. It is not safe for concurrent use.
type Producer struct {
	Options
	client  *kgo.Client
	id      string
	timeout time.Duration
	// records is reused by every transaction.
	records []kgo.Record
}

// Timeout returns the transaction timeout for a session timeout. It is the
// shorter, so that a vanished instance's transaction is over when its tasks move.
func Timeout(session time.Duration) time.Duration {
	return min(max(session*2/3, 2*time.Second), 10*time.Second)
}

// NewProducer takes over the instance's transactional id, which ends any
// transaction that a predecessor left open. Call it before joining the group.
func NewProducer(ctx context.Context, o Options) (*Producer, error) {
	p := &Producer{Options: o, id: o.Plan.Config.Name + "-" + o.Instance, timeout: Timeout(o.Plan.Config.Kafka.SessionTimeout)}
	p.records = make([]kgo.Record, 0, recordsAtOnce)
	var err error
	p.client, err = kgo.NewClient(o.Cluster.ClientOptions(
		kgo.TransactionalID(p.id),
		kgo.TransactionTimeout(p.timeout),
		kgo.MaxVersions(protocolVersions(o.TransactionVersion)),
		kgo.ConcurrentTransactionsBackoff(5*time.Millisecond),
		kgo.RecordPartitioner(newPartitioner(o.Plan)),
		kgo.ProducerBatchMaxBytesFn(p.maxBatchBytes),
		kgo.MaxBufferedRecords(recordsAtOnce),
		kgo.UnknownTopicRetries(-1), // the transaction's timeout bounds them
	)...)
	if err != nil {
		return nil, err
	}
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		p.client.Close()
		return nil, fmt.Errorf("taking over transactional id %s: %w", p.id, err)
	}
	return p, nil
}

// protocolVersions pins the transaction protocol for the producer's life, so
// that franz-go and the hand-made fence agree on it even while the cluster is
// being upgraded.
func protocolVersions(transactionVersion int16) *kversion.Versions {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9) // later ones name topics by id
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 5)
	if transactionVersion < 2 {
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	}
	return versions
}

func (p *Producer) maxBatchBytes(topic string) int32 {
	if t := p.Topics[topic]; t != nil {
		return t.MaxBatchBytes()
	}
	return 1 << 20 // franz-go asks about "" to validate the option
}

// Close ends the producer's connections.
func (p *Producer) Close() { p.client.Close() }

// A Share is one task's part in a transaction.
type Share struct {
	Input    cluster.Partition
	Progress cluster.Progress
	// Epoch is nil if the task has only progress to report.
	Epoch *engine.Epoch
}

// Commit commits the shares, and sets the Progress.Changelog of each that has
// an epoch. It calls produced when those are known, before the fence.
func (p *Producer) Commit(ctx context.Context, shares []*Share, produced func()) error {
	faults.Pass(faults.Frozen)
	if err := p.client.BeginTransaction(); err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	if err := p.prepare(ctx, shares, produced); err != nil {
		p.abort(ctx)
		return err
	}
	faults.Pass(faults.Fenced)
	ctx, cancel := context.WithTimeout(ctx, 3*p.timeout)
	defer cancel()
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	faults.Pass(faults.Committed)
	return nil
}

func (p *Producer) prepare(ctx context.Context, shares []*Share, produced func()) error {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, errTimeout)
	defer cancel()
	// The fence names the epoch under which the records were written. Had the
	// client moved to another meanwhile, they would be gone, and the fence fails.
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	if err := p.produce(ctx, shares); err != nil {
		return err
	}
	produced()
	faults.Pass(faults.Produced)
	return p.fence(ctx, id, epoch, shares)
}

// abort spares consumers the wait for the transaction's timeout. If it fails,
// that timeout or the next producer does the same.
func (p *Producer) abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
}
