package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Partition is one partition of one topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s[%d]", p.Topic, p.Index) }

// NotIdle is the IdleAt of a partition that is not idle.
const NotIdle = -1

// Progress is what a task tells the group: its offset, and the rest as that
// offset's metadata. A task resumes from its checkpoint, not from this.
type Progress struct {
	Offset    int64 `json:"-"`
	Watermark int64 `json:"watermark"`
	// Changelog is the offset after the task's last committed changelog record.
	Changelog int64 `json:"changelog"`
	// IdleAt is where the partition ended when it was found idle. The claim
	// holds only for as long as a broker confirms that it still ends there.
	IdleAt int64 `json:"idle_at"`
}

type metadata struct {
	Version int `json:"mullion"`
	Progress
}

// Metadata returns the text that is committed with the offset.
func (p Progress) Metadata() string {
	text, _ := json.Marshal(metadata{formatVersion, p}) // numbers always encode
	return string(text)
}

// Committed returns the group's progress in those of the partitions that have
// any. Offsets that another program committed do not count.
func (c *Cluster) Committed(ctx context.Context, partitions []Partition) (map[Partition]Progress, error) {
	return persist(ctx, func() (map[Partition]Progress, error) { return c.fetchProgress(ctx, partitions, false) })
}

// Settled is Committed for one partition, once no open transaction holds an
// offset for it. For a partition that was just assigned, this means that no
// earlier owner can commit anything more.
func (c *Cluster) Settled(ctx context.Context, p Partition) (progress Progress, ok bool, err error) {
	all, err := persist(ctx, func() (map[Partition]Progress, error) { return c.fetchProgress(ctx, []Partition{p}, true) })
	progress, ok = all[p]
	return progress, ok, err
}

func (c *Cluster) fetchProgress(ctx context.Context, partitions []Partition, stable bool) (map[Partition]Progress, error) {
	if len(partitions) == 0 {
		return nil, nil // the request would mean all
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group, req.RequireStable = c.group, stable
	for topic, indexes := range byTopic(partitions) {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: indexes})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	all := map[Partition]Progress{}
	if errors.Is(err, kerr.GroupIDNotFound) && !stable {
		return all, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", c.group, err)
	}
	answered := 0
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answered++
			if err := addProgress(all, Partition{t.Topic, p.Partition}, p); err != nil {
				return nil, err
			}
		}
	}
	if stable && answered < len(partitions) {
		return nil, fmt.Errorf("the offsets of group %s are %w", c.group, errPending)
	}
	return all, nil
}

func addProgress(all map[Partition]Progress, p Partition, answer kmsg.OffsetFetchResponseTopicPartition) error {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return fmt.Errorf("reading the group's offset in %s: %w", p, err)
	}
	var m metadata
	if answer.Metadata != nil {
		_ = json.Unmarshal([]byte(*answer.Metadata), &m) // another program's leaves the version 0
	}
	if m.Version > formatVersion {
		return newerFormat("the group's offset in "+p.String(), m.Version)
	}
	if m.Version > 0 {
		m.Offset = answer.Offset
		all[p] = m.Progress
	}
	return nil
}

// A Bound is a place in a log.
type Bound struct {
	timestamp int64
	isolation int8
}

// The bounds of a log: its first offset, the offset before which no
// transaction is open, and its high watermark.
var (
	LogStart  = Bound{timestamp: -2}
	LogStable = Bound{timestamp: -1, isolation: 1}
	LogEnd    = Bound{timestamp: -1}
)

// Offsets returns a bound of each partition. With an error, it returns those
// of the partitions that could be reached.
func (c *Cluster) Offsets(ctx context.Context, b Bound, partitions []Partition) (map[Partition]int64, error) {
	offsets := make(map[Partition]int64, len(partitions))
	return persist(ctx, func() (map[Partition]int64, error) {
		left := slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { _, ok := offsets[p]; return ok })
		if len(left) == 0 {
			return offsets, nil
		}
		err := c.listOffsets(ctx, b, left, offsets)
		if err == nil && len(offsets) < len(partitions) {
			err = fmt.Errorf("the offsets of topic %s are %w", left[0].Topic, errPending)
		}
		return offsets, err
	})
}

// Offset returns a bound of one partition.
func (c *Cluster) Offset(ctx context.Context, b Bound, p Partition) (int64, error) {
	offsets, err := c.Offsets(ctx, b, []Partition{p})
	return offsets[p], err
}

func (c *Cluster) listOffsets(ctx context.Context, b Bound, partitions []Partition, into map[Partition]int64) (err error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = b.isolation
	for topic, indexes := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, index := range indexes {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = index, b.timestamp
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	for _, shard := range c.client.RequestSharded(ctx, req) {
		resp, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			err = fmt.Errorf("listing offsets: %w", shard.Err)
			continue
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if partition := (Partition{t.Topic, p.Partition}); p.ErrorCode == 0 {
					into[partition] = p.Offset
				} else {
					err = fmt.Errorf("listing the offsets of %s: %w", partition, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		}
	}
	return err
}

// Trim deletes each partition's records before an offset.
func (c *Cluster) Trim(ctx context.Context, before map[Partition]int64) error {
	var offsets kadm.Offsets
	for p, offset := range before {
		offsets.AddOffset(p.Topic, p.Index, offset, -1)
	}
	resp, err := c.admin.DeleteRecords(ctx, offsets)
	if err != nil {
		return err
	}
	return resp.Error()
}

func byTopic(partitions []Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	return topics
}
