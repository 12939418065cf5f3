package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/kafka/meta"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/syncutil"
)

// formatVersion is that of the meta records and the offset metadata.
const formatVersion = 1

// Each instance that finds no identity proposes one under a key of its own, so
// that compaction keeps them all. The first in the log is the pipeline's.
const (
	identityKey = "identity/"
	flushKey    = "flush"
)

// An Identity is what a pipeline's first run fixed for good.
type Identity struct {
	Version     int              `json:"version"`
	ID          string           `json:"id"`
	Fingerprint plan.Fingerprint `json:"fingerprint"`
	Sources     []sourceTopic    `json:"sources"`
	// Internal holds the id of each changelog and shuffle topic, by name.
	Internal map[string]string `json:"internal"`
	// Shuffles holds the partition counts by stage. Stage 0 has none.
	Shuffles []int32 `json:"shuffles"`
}

type sourceTopic struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Start holds an offset for each partition that the topic had.
	Start []int64 `json:"start"`
}

// A Flush records that `run --stop-at-end --flush` has begun to close all windows.
type Flush struct {
	Version int `json:"version"`
	// Ends holds the offsets at which it stopped reading, by topic and partition.
	Ends map[string][]int64 `json:"ends"`
	Done bool               `json:"done"`
}

// metaRecords is what the meta topic holds.
type metaRecords struct {
	// Identity is nil before the first run.
	Identity *Identity
	// Flush is nil unless one has begun.
	Flush *Flush
}

func newerFormat(what string, version int) error {
	return refuse("Run the release that wrote it, or a later one",
		"%s is stored in format version %d, which is newer than this binary's %d", what, version, formatVersion)
}

// readMeta reads the meta topic, which is nil if it does not exist.
func (c *Cluster) readMeta(ctx context.Context, topic *meta.Topic) (m metaRecords, err error) {
	if topic == nil {
		return m, nil
	}
	start, err := c.Admin.Offset(ctx, meta.LogStart, kafka.TopicPartition{Topic: topic.Name})
	if err != nil {
		return m, err
	}
	end, err := c.Admin.Offset(ctx, meta.LogEnd, kafka.TopicPartition{Topic: topic.Name})
	if err != nil || start >= end {
		return m, err
	}
	c.readingMeta.Lock()
	defer c.readingMeta.Unlock()
	cursor := c.Fetcher.Open(topic.Log(0), start, end, syncutil.NewSignal())
	defer cursor.Close()
	err = cursor.ReadAll(ctx, make(syncutil.Semaphore, 1), func(batch *fetch.Batch) error {
		for r := batch.Next(); r != nil; r = batch.Next() {
			if err := m.apply(r); err != nil {
				return err
			}
		}
		return nil
	})
	return m, err
}

func (m *metaRecords) apply(r *kafka.Record) error {
	var head struct{ Version int }
	err := json.Unmarshal(r.Value, &head)
	switch key := string(r.Key); {
	case err == nil && head.Version > formatVersion:
		return newerFormat("topic "+r.Topic, head.Version)
	case err != nil || head.Version < 1:
	case key == flushKey:
		m.Flush = &Flush{}
		if json.Unmarshal(r.Value, m.Flush) == nil {
			return nil
		}
	case strings.HasPrefix(key, identityKey):
		if m.Identity != nil || json.Unmarshal(r.Value, &m.Identity) == nil {
			return nil
		}
	}
	return refuse("Give the pipeline another name, or delete the topic if nothing else uses it",
		"topic %s holds a record at offset %d that Mullion did not write", r.Topic, r.Offset)
}

func writeMeta[T Identity | Flush](ctx context.Context, c *Cluster, key string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// A client of its own: a record in flight can only be given up by closing it.
	client, err := kgo.NewClient(c.Connector.ClientOptions(kgo.WithContext(ctx), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, client.Close)()
	r := &kgo.Record{Topic: c.plan.MetaTopic(), Key: []byte(key), Value: text}
	if err := client.ProduceSync(ctx, r).FirstErr(); err != nil {
		return fmt.Errorf("writing to topic %s: %w", r.Topic, err)
	}
	return nil
}

// RecordFlush notes in the meta topic how far a flush has come.
func (c *Cluster) RecordFlush(ctx context.Context, ends map[string][]int64, done bool) error {
	ctx, cancel := context.WithTimeout(ctx, meta.RequestTimeout)
	defer cancel()
	return writeMeta(ctx, c, flushKey, Flush{Version: formatVersion, Ends: ends, Done: done})
}

// propose writes an identity for a pipeline whose topics all exist.
func (c *Cluster) propose(ctx context.Context, v *View) error {
	identity := Identity{
		Version: formatVersion, ID: rand.Text(), Fingerprint: c.plan.Fingerprint(),
		Internal: map[string]string{}, Shuffles: v.Layout.Shuffles,
	}
	for _, name := range c.plan.Source.Topics {
		start, err := c.resolveStart(ctx, v.Topics[name])
		if err != nil {
			return err
		}
		identity.Sources = append(identity.Sources, sourceTopic{Name: name, ID: v.Topics[name].ID.String(), Start: start})
	}
	for _, name := range c.stateTopics() {
		identity.Internal[name] = v.Topics[name].ID.String()
	}
	return writeMeta(ctx, c, identityKey+identity.ID, identity)
}

// resolveStart turns source.start into an offset for each partition.
func (c *Cluster) resolveStart(ctx context.Context, t *meta.Topic) ([]int64, error) {
	start := c.plan.Config.Source.Start
	bound := meta.LogStart
	if start.Latest || !start.Time.IsZero() {
		bound = meta.LogEnd
	}
	offsets, err := c.Admin.Offsets(ctx, bound, t.TopicPartitions())
	if err != nil {
		return nil, err
	}
	var timed map[kafka.TopicPartition]int64
	if !start.Time.IsZero() {
		if timed, err = c.Admin.Offsets(ctx, meta.AtTime(start.Time), t.TopicPartitions()); err != nil {
			return nil, err
		}
	}
	resolved := make([]int64, t.Partitions)
	for p, offset := range offsets {
		resolved[p.Partition] = offset
		if first, ok := timed[p]; ok && first >= 0 { // negative if no record is that recent
			resolved[p.Partition] = first
		}
	}
	return resolved, nil
}
