package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/internal/runtime/statedir"
)

// Reset deletes the pipeline's offsets, internal topics and local state, if it
// is not running and confirm returns nil for their list. It returns that list.
func Reset(ctx context.Context, p *plan.Plan, logger *slog.Logger, confirm func(doomed []string) error) (deleted []string, err error) {
	dir, err := openExisting(p)
	if err != nil {
		return nil, err
	}
	if dir != nil {
		defer func() { err = errors.Join(err, dir.Close()) }()
	}
	c, err := cluster.Connect(ctx, p, logger)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	defer func() { err = c.Explain(ctx, err) }()
	remains, err := c.Remains(ctx)
	if err != nil {
		return nil, err
	}
	doomed, err := list(c, remains, dir)
	if err != nil || len(doomed) == 0 {
		return nil, err
	}
	if err := confirm(doomed); err != nil {
		return nil, err
	}
	if err := awaitEmptyGroup(ctx, c, p, dir, logger); err != nil {
		return nil, err
	}
	if err := c.Erase(ctx, remains); err != nil || dir == nil {
		return doomed, err
	}
	return doomed, dir.Clear()
}

// openExisting locks the state directory, and returns nil if there is none.
func openExisting(p *plan.Plan) (*statedir.Dir, error) {
	path, err := statedir.Path(p.Config)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	dir, err := statedir.Open(path, p.Config.Name)
	if errors.Is(err, statedir.ErrLocked) {
		return nil, fmt.Errorf("the pipeline is running: state directory %s is %w. Stop all its instances first", path, statedir.ErrLocked)
	}
	return dir, err
}

func list(c *cluster.Cluster, remains cluster.Remains, dir *statedir.Dir) (doomed []string, err error) {
	if remains.Group != "" {
		doomed = append(doomed, "group "+remains.Group+" and its offsets")
	}
	for _, topic := range remains.Topics {
		doomed = append(doomed, "topic "+topic)
	}
	if dir != nil && dir.Instance() != "" {
		return append(doomed, "the local state in "+dir.Path), dir.Check(c.ID)
	}
	return doomed, nil
}

// awaitEmptyGroup tells stopped instances from running ones. Both are members
// of the group, but only a running one outlasts the session timeout.
func awaitEmptyGroup(ctx context.Context, c *cluster.Cluster, p *plan.Plan, dir *statedir.Dir, logger *slog.Logger) error {
	patience := p.Config.Kafka.SessionTimeout + 2*time.Second
	deadline, warned := time.Now().Add(patience), false
	for {
		group, err := c.Group(ctx)
		if err != nil {
			return err
		}
		var others []string
		for _, m := range group.Members {
			// Whoever had the id that the directory keeps has stopped, since the lock is ours.
			if dir == nil || m.Instance != dir.Instance() {
				others = append(others, m.Instance+" on "+m.Host)
			}
		}
		switch {
		case len(group.Members) == 0:
			return nil
		case len(others) == 0:
			return c.Dismiss(ctx, dir.Instance())
		case time.Now().After(deadline):
			return fmt.Errorf("the pipeline is running, as instance %s. Stop all its instances first", strings.Join(others, ", "))
		case !warned:
			warned = true
			logger.Info("waiting to see whether the group's members are running", "members", strings.Join(others, ", "), "at_most", patience)
		}
		if !kafka.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}
