package pipeline

import (
	"context"
	"log/slog"

	"github.com/mullion/mullion/internal/admin"
	"github.com/mullion/mullion/internal/format/registry"
)

// CheckLive returns the error with which Run would refuse to start, or else what it found in the cluster
// and the schema registry, a sentence each. It changes nothing. A nil logger is slog.Default.
func (p *Pipeline) CheckLive(ctx context.Context, logger *slog.Logger) (findings []string, err error) {
	if findings, err = admin.Check(ctx, p.plan, limited(logger)); err != nil {
		return nil, err
	}
	schemas, err := registry.Check(ctx, &p.plan.Runtime.SchemaRegistry, p.plan.RegistrySinks())
	return append(findings, schemas...), err
}

// A Status is what the status command prints, through String or as JSON.
type Status = admin.Status

// Status asks Kafka for the lag, the watermark and the owner of each partition.
func (p *Pipeline) Status(ctx context.Context, logger *slog.Logger) (*Status, error) {
	return admin.ReadStatus(ctx, p.plan, limited(logger))
}

// Reset deletes a stopped pipeline's offsets, internal topics and local state, and returns what it deleted.
// It first shows that to confirm, whose error stops it.
func (p *Pipeline) Reset(ctx context.Context, logger *slog.Logger, confirm func(doomed []string) error) (deleted []string, err error) {
	return admin.Reset(ctx, p.plan, limited(logger), confirm)
}
