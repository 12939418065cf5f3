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

// NameACLs adds the ACLs that are missing to an error of authorization, which
// names neither the operation nor, often, the resource. Other errors pass.
func (c *Cluster) NameACLs(ctx context.Context, err error) error {
	if !unauthorized(err) {
		return err
	}
	missing := c.missingACLs(context.WithoutCancel(ctx), errors.Is(err, kerr.TransactionalIDAuthorizationFailed))
	if len(missing) == 0 {
		return fmt.Errorf("an ACL is missing: %w %s", err, grantACLs)
	}
	return fmt.Errorf("%w\n  %s\n%s", err, strings.Join(missing, "\n  "), grantACLs)
}

// MissingACLs asks the brokers what this principal may do to the pipeline's
// topics and group, and has a line for each of them where that is too little.
func (c *Cluster) MissingACLs(ctx context.Context) []string { return c.missingACLs(ctx, false) }

// A grant has a bit for each kmsg.ACLOperation that is allowed.
type grant int32

func (g grant) allows(name string) bool {
	operation, _ := kmsg.ParseACLOperation(name) // the plan uses Kafka's names
	// Create may be granted on the cluster instead, and is named when it fails.
	return g&(1<<operation) != 0 || operation == kmsg.ACLOperationCreate
}

func (c *Cluster) missingACLs(ctx context.Context, transactionsDenied bool) (lines []string) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	grants := map[plan.Resource]map[string]grant{plan.TopicResource: c.topicGrants(ctx), plan.GroupResource: c.groupGrants(ctx)}
	for _, acl := range c.plan.ACLs() {
		granted, known := grants[acl.Resource][acl.Name]
		if acl.Resource == plan.TransactionResource {
			known = transactionsDenied // no request reports on these
		}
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

func (c *Cluster) groupGrants(ctx context.Context) map[string]grant {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups, req.IncludeAuthorizedOperations = []string{c.group}, true
	grants := map[string]grant{}
	resp, err := req.RequestWith(ctx, c.client)
	if unauthorized(err) { // in finding the coordinator
		grants[c.group] = 0
	} else if err == nil {
		for _, g := range resp.Groups {
			noteGrant(grants, g.Group, g.ErrorCode, g.AuthorizedOperations)
		}
	}
	return grants
}
