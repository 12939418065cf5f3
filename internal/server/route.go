package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/runtime"
	"github.com/mullion/mullion/internal/server/lookup"
	"github.com/mullion/mullion/statestore"
)

// lookUp answers a query from the tasks that run here, or says who else could. m is nil between sessions.
func lookUp(ctx context.Context, m runtime.Membership, instance string, q *lookup.Query) (*lookup.Answer, error) {
	if m == nil {
		return nil, unavailable("this instance is connecting to Kafka")
	}
	local, elsewhere := candidates(m, q)
	var found *lookup.Answer
	var pending error
	for _, p := range local {
		answer, err := readTask(ctx, m, instance, p, q)
		switch {
		case err != nil:
			pending = err
		case len(local)+len(elsewhere) == 1:
			return answer, nil
		case answer.Found && found != nil:
			return nil, lookup.Errorf(http.StatusConflict, "partitions %d and %d of topic %s both have this group, so each has only a part of its rows: "+
				"the producer does not keep a key in one partition", found.Commit.Partition, p.Partition, p.Topic)
		case answer.Found:
			found = answer
		}
	}
	switch {
	case found != nil:
		return found, nil
	case pending != nil:
		return nil, pending
	case len(elsewhere) > 0:
		return nil, refer(ctx, m, instance, elsewhere, len(local)+len(elsewhere) == 1)
	}
	return q.Absent(), nil
}

func unavailable(format string, args ...any) error {
	return lookup.Errorf(http.StatusServiceUnavailable, format+"; try again", args...)
}

// candidates returns the tasks that may have a query's group.
func candidates(m runtime.Membership, q *lookup.Query) (local, elsewhere []kafka.TopicPartition) {
	ids := q.Tasks(m.View().Layout)
	for _, input := range m.View().Inputs() {
		if !slices.Contains(ids, input.Task) {
			continue
		}
		if m.Assigned(input.TopicPartition) {
			local = append(local, input.TopicPartition)
		} else {
			elsewhere = append(elsewhere, input.TopicPartition)
		}
	}
	return local, elsewhere
}

func readTask(ctx context.Context, m runtime.Membership, instance string, p kafka.TopicPartition, q *lookup.Query) (*lookup.Answer, error) {
	var answer *lookup.Answer
	err := m.ReadState(ctx, p, func(ctx context.Context, snapshot *statestore.Store) (err error) {
		answer, err = q.Read(ctx, m.View().Layout, snapshot)
		return err
	})
	switch {
	case errors.Is(err, runtime.ErrRestoring):
		return nil, unavailable("task %s is restoring its state", p)
	case errors.Is(err, runtime.ErrStopped):
		return nil, unavailable("task %s is stopping", p)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, unavailable("task %s did not answer in time, as when it waits for Kafka", p)
	case err != nil:
		return nil, fmt.Errorf("task %s: %w", p, err)
	}
	answer.Commit.Instance = instance
	answer.Commit.Topic, answer.Commit.Partition = p.Topic, p.Partition
	return answer, nil
}

// refer names the owners of partitions. certain is set if the group can be in no other than the one given.
func refer(ctx context.Context, m runtime.Membership, instance string, partitions []kafka.TopicPartition, certain bool) error {
	group, err := m.Cluster().Group(ctx)
	if err != nil {
		return unavailable("this instance does not have the key, and Kafka does not say which has")
	}
	var owners []lookup.Owner
	var names []string
	for _, p := range partitions {
		member, owned := group.Owners[p]
		if !owned || member.Instance == instance {
			return unavailable("task %s is moving between instances", p)
		}
		i := slices.Index(names, member.Instance)
		if i < 0 {
			i = len(names)
			names = append(names, member.Instance)
			owners = append(owners, lookup.Owner{Instance: member.Instance, Host: strings.TrimPrefix(member.Host, "/"), Topic: p.Topic})
		}
		owners[i].Partitions = append(owners[i].Partitions, p.Partition)
	}
	message := fmt.Sprintf("the key belongs to task %s, which instance %s on %s runs; ask that one", partitions[0], names[0], owners[0].Host)
	if !certain {
		message = "no partition of this instance has the key, and only the producer knows where it sends it; ask instance " + strings.Join(names, " or ")
	}
	return &lookup.Error{Status: http.StatusMisdirectedRequest, Message: message, Owners: owners}
}
