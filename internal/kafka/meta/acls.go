package meta

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/kafka"
)

// A Grant has a bit for each kmsg.ACLOperation that this principal is allowed on a resource.
type Grant int32

const describeOnly = Grant(1 << kmsg.ACLOperationDescribe)

// Allows takes an operation by Kafka's name for it. Create always passes, since it may be granted on the cluster
// instead, which a Grant does not show.
func (g Grant) Allows(name string) bool {
	operation, _ := kmsg.ParseACLOperation(name)
	return g&(1<<operation) != 0 || operation == kmsg.ACLOperationCreate
}

// Grants holds grants by the resource's name. A resource is absent if the brokers did not tell.
type Grants map[string]Grant

// add takes a resource that may not even be described for one on which nothing is granted.
func (g Grants) add(name string, errorCode int16, operations int32) {
	if kafka.IsUnauthorized(kerr.ErrorForCode(errorCode)) {
		g[name] = 0
	} else if operations > 0 {
		g[name] = Grant(operations)
	}
}

// TopicGrants returns what is granted on topics.
func (c *Client) TopicGrants(ctx context.Context, topics []string) Grants {
	req := kmsg.NewPtrMetadataRequest()
	req.IncludeTopicAuthorizedOperations = true
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	grants := Grants{}
	if resp, err := req.RequestWith(ctx, c.client); err == nil {
		for _, t := range resp.Topics {
			grants.add(*t.Topic, t.ErrorCode, t.AuthorizedOperations)
		}
	}
	return grants
}

// GroupGrants returns what is granted on a group. Kafka reports no operations for a group that does not exist yet,
// so the caller says whether it has been denied the group.
func (c *Client) GroupGrants(ctx context.Context, group string, denied bool) Grants {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{group}
	req.IncludeAuthorizedOperations = true
	grants := Grants{}
	resp, err := req.RequestWith(ctx, c.client)
	if kafka.IsUnauthorized(err) { // in finding the coordinator
		grants[group] = 0
	} else if err == nil {
		for _, g := range resp.Groups {
			if denied {
				grants[g.Group] = describeOnly
			}
			grants.add(g.Group, g.ErrorCode, g.AuthorizedOperations)
		}
	}
	return grants
}

// TransactionGrants returns what is granted on the transactional id prefix+suffix, under the name prefix. It can ask
// only about Describe, which Write implies. Trying Write would fence a running producer, so the caller says whether
// that has been denied.
func (c *Client) TransactionGrants(ctx context.Context, prefix, suffix string, denied bool) Grants {
	id := prefix + suffix
	switch {
	case kafka.IsUnauthorized(c.admin.FindTxnCoordinators(ctx, id)[id].Err):
		return Grants{prefix: 0}
	case denied:
		return Grants{prefix: describeOnly}
	}
	return nil
}
