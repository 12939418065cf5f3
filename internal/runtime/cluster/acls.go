package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/plan"
)

const grantACLs = "`processor check` prints all the ACLs that the pipeline needs"

func unauthorized(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.TransactionalIDAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// needing names the ACL of a request that takes only one, if err is for the lack of it.
func needing(err error, operation string, resource plan.Resource, name string) error {
	if !unauthorized(err) {
		return err
	}
	return refuse(grantACLs, "missing ACL: %s on %s %s", operation, resource, name)
}

// nameACLs adds the ACLs that are missing to an error of authorization, which
// names neither the operation nor, often, the resource. Other errors pass.
func (c *Cluster) nameACLs(ctx context.Context, err error) error {
	if !unauthorized(err) {
		return err
	}
	missing := c.missingACLs(context.WithoutCancel(ctx), err)
	if len(missing) == 0 {
		return fmt.Errorf("an ACL is missing: %w %s", err, grantACLs)
	}
	return fmt.Errorf("%w\n  %s\n%s", err, strings.Join(missing, "\n  "), grantACLs)
}

// CheckACLs asks the brokers what this principal may do, and refuses if that is too little.
func (c *Cluster) CheckACLs(ctx context.Context) error {
	if missing := c.missingACLs(ctx, nil); len(missing) > 0 {
		return refuse("", "the brokers do not allow all that the pipeline needs:\n  %s", strings.Join(missing, "\n  "))
	}
	return nil
}

// A grant has a bit for each kmsg.ACLOperation that is allowed.
type grant int32

func (g grant) allows(name string) bool {
	operation, _ := kmsg.ParseACLOperation(name) // the plan uses Kafka's names
	// Create may be granted on the cluster instead, and is named when it fails.
	return g&(1<<operation) != 0 || operation == kmsg.ACLOperationCreate
}

// missingACLs goes by what the brokers report and, where they report too little, by the denial that was met.
func (c *Cluster) missingACLs(ctx context.Context, denial error) (lines []string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	grants := map[plan.Resource]map[string]grant{
		plan.TopicResource:       c.topicGrants(ctx),
		plan.GroupResource:       c.groupGrants(ctx, errors.Is(denial, kerr.GroupAuthorizationFailed)),
		plan.TransactionResource: c.transactionGrants(ctx, errors.Is(denial, kerr.TransactionalIDAuthorizationFailed)),
	}
	for _, acl := range c.plan.ACLs() {
		granted, known := grants[acl.Resource][acl.Name]
		if lacking := slices.DeleteFunc(acl.Operations, granted.allows); known && len(lacking) > 0 {
			lines = append(lines, fmt.Sprintf("missing ACL: %s on %s %s", strings.Join(lacking, ", "), acl.Resource, acl.Pattern()))
		}
	}
	return lines
}

// noteGrant takes a resource that may not even be described for one with no grant.
func noteGrant(grants map[string]grant, name string, errorCode int16, operations int32) {
	if unauthorized(kerr.ErrorForCode(errorCode)) {
		grants[name] = 0
	} else if operations > 0 {
		grants[name] = grant(operations)
	}
}

func (c *Cluster) topicGrants(ctx context.Context) map[string]grant {
	req := kmsg.NewPtrMetadataRequest()
	req.IncludeTopicAuthorizedOperations = true
	for _, name := range c.topicNames() {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	grants := map[string]grant{}
	if resp, err := req.RequestWith(ctx, c.client); err == nil {
		for _, t := range resp.Topics {
			noteGrant(grants, *t.Topic, t.ErrorCode, t.AuthorizedOperations)
		}
	}
	return grants
}

func (c *Cluster) groupGrants(ctx context.Context, denied bool) map[string]grant {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups, req.IncludeAuthorizedOperations = []string{c.group}, true
	grants := map[string]grant{}
	resp, err := req.RequestWith(ctx, c.client)
	if unauthorized(err) { // in finding the coordinator
		grants[c.group] = 0
	} else if err == nil {
		for _, g := range resp.Groups {
			if denied { // Kafka reports no operations for a group that does not exist yet
				grants[g.Group] = 1 << kmsg.ACLOperationDescribe
			}
			noteGrant(grants, g.Group, g.ErrorCode, g.AuthorizedOperations)
		}
	}
	return grants
}

// transactionGrants can ask only about Describe, which Write implies. Trying
// Write would fence a running instance, so the caller says if it was denied.
func (c *Cluster) transactionGrants(ctx context.Context, denied bool) map[string]grant {
	prefix := c.group + "-"
	id := prefix + c.plan.Config.Kafka.InstanceID
	switch {
	case unauthorized(c.admin.FindTxnCoordinators(ctx, id)[id].Err):
		return map[string]grant{prefix: 0}
	case denied:
		return map[string]grant{prefix: 1 << kmsg.ACLOperationDescribe}
	}
	return nil
}
