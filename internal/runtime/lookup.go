package runtime

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/server/lookup"
	"github.com/mullion/mullion/statestore"
)

// lookUp answers a query from the tasks that run here, or says who else could.
func (in *instance) lookUp(ctx context.Context, q *lookup.Query) (*lookup.Answer, error) {
	s := in.current.Load()
	if s == nil {
		return nil, unavailable("this instance is connecting to Kafka")
	}
	local, elsewhere := s.candidates(q)
	var found *lookup.Answer
	var pending error
	for _, t := range local {
		answer, err := t.answerQuery(ctx, q)
		switch {
		case err != nil:
			pending = err
		case len(local)+len(elsewhere) == 1:
			return answer, nil
		case answer.Found && found != nil:
			return nil, lookup.Errorf(http.StatusConflict, "partitions %d and %d of topic %s both have this group, so each has only a part of its rows: "+
				"the producer does not keep a key in one partition", found.Commit.Partition, t.input.Index, t.input.Topic)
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
		return nil, s.refer(ctx, elsewhere, len(local)+len(elsewhere) == 1)
	}
	return q.Absent(), nil
}

func unavailable(format string, args ...any) error {
	return lookup.Errorf(http.StatusServiceUnavailable, format+"; try again", args...)
}

// candidates returns the tasks that may have a query's group.
func (s *session) candidates(q *lookup.Query) (local []*task, elsewhere []cluster.Partition) {
	ids := q.Tasks(s.view.Layout)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, input := range s.view.Stage(ids[0].Stage) {
		if !slices.Contains(ids, input.Task) {
			continue
		}
		if t := s.tasks[input.Partition]; t != nil {
			local = append(local, t)
		} else {
			elsewhere = append(elsewhere, input.Partition)
		}
	}
	return local, elsewhere
}

func (t *task) answerQuery(ctx context.Context, q *lookup.Query) (answer *lookup.Answer, err error) {
	if !t.restored.Load() {
		return nil, unavailable("task %s is restoring its state", t.input)
	}
	err = t.readCommitted(ctx, func(ctx context.Context, snapshot *statestore.Store) (err error) {
		answer, err = q.Read(ctx, snapshot)
		return err
	})
	switch {
	case errors.Is(err, errStopped):
		return nil, unavailable("task %s is stopping", t.input)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, unavailable("task %s did not answer in time, as when it waits for Kafka", t.input)
	case err != nil:
		return nil, fmt.Errorf("task %s: %w", t.input, err)
	}
	answer.Commit.Instance, answer.Commit.Topic, answer.Commit.Partition = t.s.id(), t.input.Topic, t.input.Index
	return answer, nil
}

// refer names the owners of partitions. certain is set if the group can be in no other than the one given.
func (s *session) refer(ctx context.Context, partitions []cluster.Partition, certain bool) error {
	group, err := s.cluster.Group(ctx)
	if err != nil {
		return unavailable("this instance does not have the key, and Kafka does not say which has")
	}
	var owners []lookup.Owner
	var names []string
	for _, p := range partitions {
		member, owned := group.Owners[p]
		if !owned || member.Instance == s.id() {
			return unavailable("task %s is moving between instances", p)
		}
		i := slices.Index(names, member.Instance)
		if i < 0 {
			i, names = len(names), append(names, member.Instance)
			owners = append(owners, lookup.Owner{Instance: member.Instance, Host: strings.TrimPrefix(member.Host, "/"), Topic: p.Topic})
		}
		owners[i].Partitions = append(owners[i].Partitions, p.Index)
	}
	message := fmt.Sprintf("the key belongs to task %s, which instance %s on %s runs; ask that one", partitions[0], names[0], owners[0].Host)
	if !certain {
		message = "no partition of this instance has the key, and only the producer knows where it sends it; ask instance " + strings.Join(names, " or ")
	}
	return &lookup.Error{Status: http.StatusMisdirectedRequest, Message: message, Owners: owners}
}
