package runtime

import (
	"context"
	"errors"

	"github.com/mullion/mullion/internal/admin"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/server"
)

func (in *instance) serve() (*server.Server, error) {
	return server.Serve(server.Instance{Plan: in.plan, Metrics: in.metrics, ID: in.knownID, Ready: in.ready, Survey: in.survey, LookUp: in.lookUp})
}

// knownID is id for other goroutines. A session generates one as it begins.
func (in *instance) knownID() string {
	if in.current.Load() == nil {
		return in.plan.Config.Kafka.InstanceID
	}
	return in.id()
}

// survey asks Kafka how the tasks of all instances stand.
func (in *instance) survey(ctx context.Context) ([]server.Partition, error) {
	s := in.current.Load()
	if s == nil {
		return nil, errors.New("there is no session")
	}
	group, err := s.cluster.Group(ctx)
	if err != nil {
		return nil, err
	}
	inputs := s.view.Inputs()
	tasks, err := admin.ReadTasks(ctx, s.cluster, inputs, group)
	if err != nil {
		return nil, err
	}
	var lagging []cluster.Partition
	for i, t := range tasks {
		if t.Lag != nil && *t.Lag > 0 {
			lagging = append(lagging, inputs[i].Partition)
		}
	}
	stable, _ := s.cluster.Offsets(ctx, cluster.LogStable, lagging)
	partitions := make([]server.Partition, len(tasks))
	for i, t := range tasks {
		readable, known := stable[inputs[i].Partition]
		partitions[i] = server.Partition{Task: t, Blocked: known && t.Offset >= readable}
	}
	return partitions, nil
}
