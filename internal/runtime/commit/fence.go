package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/kafka"
)

// A Member is the process's place in the consumer group. The group's
// coordinator checks a commit's member id and generation, but not who owns its
// partitions. So a Member moves only to a generation in which it provably
// still owns all that it has not given up. It is safe for concurrent use.
type Member struct {
	mu         sync.Mutex
	id         string
	generation int32
}

// Advance notes a rebalance that the process has completed. It fails if the
// process was out of the group in between: another may have run its tasks.
func (m *Member) Advance(id string, generation int32, holdsTasks bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if holdsTasks && id != m.id {
		return errors.New("this instance was removed from the group")
	}
	// A static member that is slow to rejoin stays in the group, which goes on
	// without it and may hand its partitions to others.
	if holdsTasks && generation != m.generation && generation != m.generation+1 {
		return fmt.Errorf("this instance missed a rebalance between generations %d and %d", m.generation, generation)
	}
	m.id, m.generation = id, generation
	return nil
}

func (m *Member) current() (id string, generation int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.id, m.generation
}

// fence puts the offset of every share into the transaction, even one that
// stood still. The coordinator refuses them from a member that it has evicted,
// and makes a new owner wait for the outcome if it accepts them.
func (p *Producer) fence(ctx context.Context, id int64, epoch int16, shares []*Share) error {
	if p.TransactionVersion < 2 {
		if err := retry(ctx, func() error { return p.addOffsets(ctx, id, epoch) }); err != nil {
			return fmt.Errorf("adding the group to a transaction: %w", err)
		}
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.id, id, epoch, p.Plan.Config.Name
	for topic, shares := range byTopic(shares) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, s := range shares {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: s.Input.Index, Offset: s.Progress.Offset, LeaderEpoch: -1, Metadata: new(s.Progress.Metadata()),
			})
		}
		req.Topics = append(req.Topics, t)
	}
	if err := retry(ctx, func() error { return p.commitOffsets(ctx, req, len(shares)) }); err != nil {
		return fmt.Errorf("committing offsets: %w", err)
	}
	return nil
}

func (p *Producer) addOffsets(ctx context.Context, id int64, epoch int16) error {
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.id, id, epoch, p.Plan.Config.Name
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (p *Producer) commitOffsets(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, offsets int) error {
	if !faults.Has(faults.NoFence) {
		req.MemberID, req.Generation = p.Member.current()
		req.InstanceID = &p.Instance
	}
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	if resp.Version < 3 {
		return fmt.Errorf("%w: the broker cannot fence a transaction by its group, which needs Kafka 2.5", kerr.UnsupportedVersion)
	}
	for _, t := range resp.Topics {
		for _, partition := range t.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return err
			}
			offsets--
		}
	}
	if offsets != 0 {
		return errors.New("the coordinator did not answer for every partition")
	}
	return nil
}

// retry repeats a step of the fence while the coordinators are busy or moving,
// or the group is in a generation that the Member has yet to reach.
func retry(ctx context.Context, step func() error) error {
	for failures := 0; ; failures++ {
		err := step()
		passing := kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) ||
			errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
		if !passing || !kafka.Sleep(ctx, min(kafka.Backoff(failures)/2, 100*time.Millisecond)) {
			return err
		}
	}
}

// Report commits progress that comes with no record, such as that a partition
// has become idle, outside any transaction. A failure loses nothing.
func (p *Producer) Report(ctx context.Context, shares []*Share) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.InstanceID = p.Plan.Config.Name, &p.Instance
	req.MemberID, req.Generation = p.Member.current()
	for topic, shares := range byTopic(shares) {
		t := kmsg.OffsetCommitRequestTopic{Topic: topic}
		for _, s := range shares {
			t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: s.Input.Index, Offset: s.Progress.Offset, Timestamp: -1, LeaderEpoch: -1, Metadata: new(s.Progress.Metadata()),
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, partition := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

func byTopic(shares []*Share) map[string][]*Share {
	topics := map[string][]*Share{}
	for _, s := range shares {
		topics[s.Input.Topic] = append(topics[s.Input.Topic], s)
	}
	return topics
}
