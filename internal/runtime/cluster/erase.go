package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/mullion/mullion/internal/plan"
)

// Remains are what a reset deletes in the cluster.
type Remains struct {
	// Topics ends with the meta topic, if that exists.
	Topics []string
	// Group is empty if the group is not known to be the pipeline's.
	Group string
}

// Remains lists the internal topics that the identity names, whatever the
// plan has become since. Only if the identity is lost does it go by the plan.
func (c *Cluster) Remains(ctx context.Context) (Remains, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	v, err := c.view(ctx)
	if err != nil {
		return Remains{}, err
	}
	var names []string
	if v.Identity != nil {
		names = slices.Sorted(maps.Keys(v.Identity.Internal))
	} else {
		names = c.stateTopics()
	}
	names = append(names, c.plan.MetaTopic())
	found, err := c.describe(ctx, names)
	if err != nil {
		return Remains{}, err
	}
	r := Remains{Topics: slices.DeleteFunc(names, func(name string) bool { return found[name] == nil })}
	var sources []Partition
	for _, name := range c.plan.Source.Topics {
		if t := v.Topics[name]; t != nil {
			sources = append(sources, t.partitions()...)
		}
	}
	committed, err := c.Committed(ctx, sources)
	if v.Identity != nil || len(committed) > 0 {
		r.Group = c.group
	}
	return r, err
}

// Erase deletes the remains. The group goes first, which fails if an instance
// has joined it. The meta topic goes last, so that an interrupted reset is
// refused by run and can be repeated.
func (c *Cluster) Erase(ctx context.Context, r Remains) error {
	ctx, cancel := context.WithTimeout(ctx, 4*patience)
	defer cancel()
	if r.Group != "" {
		_, err := persist(ctx, func() (struct{}, error) {
			_, err := c.admin.DeleteGroup(ctx, r.Group)
			return struct{}{}, err
		})
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("deleting group %s: %w", r.Group, needing(err, "Delete", plan.GroupResource, r.Group))
		}
	}
	for _, name := range r.Topics {
		if _, err := c.admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("deleting topic %s: %w", name, needing(err, "Delete", plan.TopicResource, name))
		}
	}
	_, err := persist(ctx, func() (Topics, error) {
		left, err := c.lookUp(ctx, r.Topics)
		if len(left) > 0 {
			err = fmt.Errorf("the deletion of the topics is %w", errPending)
		}
		return left, err
	})
	return err
}
