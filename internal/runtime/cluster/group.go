package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A Member is an instance in the group. It may have died within the session timeout.
type Member struct {
	Instance string `json:"instance"`
	Host     string `json:"host"`
}

// A Group is the pipeline's consumer group.
type Group struct {
	// State is Kafka's: Empty, Stable, PreparingRebalance and so on.
	State   string
	Members []Member
	Owners  map[Partition]Member
}

// Group describes the pipeline's consumer group.
func (c *Cluster) Group(ctx context.Context) (Group, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	described, err := persist(ctx, func() (kadm.DescribedGroup, error) {
		groups, err := c.admin.DescribeGroups(ctx, c.group)
		return groups[c.group], errors.Join(err, groups[c.group].Err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) || described.State == "Dead" {
		return Group{State: "Empty"}, nil
	}
	if err != nil {
		return Group{}, fmt.Errorf("describing group %s: %w", c.group, err)
	}
	g := Group{State: described.State, Owners: map[Partition]Member{}}
	for _, m := range described.Members {
		member := Member{Instance: m.MemberID, Host: m.ClientHost}
		if m.InstanceID != nil {
			member.Instance = *m.InstanceID
		}
		g.Members = append(g.Members, member)
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				for _, index := range t.Partitions {
					g.Owners[Partition{t.Topic, index}] = member
				}
			}
		}
	}
	return g, nil
}

// Dismiss removes an instance that has stopped from the group, which would
// otherwise keep its place for the session timeout.
func (c *Cluster) Dismiss(ctx context.Context, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	resp, err := c.admin.LeaveGroup(ctx, kadm.LeaveGroup(c.group).InstanceIDs(instance))
	if err == nil {
		err = resp.Error()
	}
	if errors.Is(err, kerr.UnknownMemberID) {
		return nil
	}
	return err
}
