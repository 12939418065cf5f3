package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/meta"
)

const (
	// generationMaxAge is how long a look at the meta topic serves the commits that follow it.
	generationMaxAge = time.Second
	// After a look that fails, commits go on for generationRetryPause without another.
	generationTimeout    = time.Second
	generationRetryPause = 5 * time.Second
)

// A GenerationCheck stops an instance whose manifest has been superseded. It asks where the meta topic ends, at most
// once a second and only when a commit is due, and reads the topic only if that has moved.
//
// It is not a fence, since a new manifest can be written just after a look. What keeps state safe is that a task
// refuses a checkpoint of a later generation than its own. It belongs to one goroutine.
type GenerationCheck struct {
	cluster *Cluster
	view    *View
	// end is where the meta topic ended when it was last read.
	end        int64
	validUntil time.Time
}

// NewGenerationCheck returns the check for the manifest of an established View.
func (c *Cluster) NewGenerationCheck(v *View) *GenerationCheck {
	return &GenerationCheck{cluster: c, view: v, end: v.end}
}

// Check returns a RefusalError if the meta topic holds a later manifest, or a record of a newer format. A meta topic
// that cannot be reached holds no commit up.
func (g *GenerationCheck) Check(ctx context.Context) error {
	if time.Now().Before(g.validUntil) {
		return nil
	}
	g.validUntil = time.Now().Add(generationMaxAge)
	err := g.look(ctx)
	if _, refused := errors.AsType[*RefusalError](err); err != nil && !refused {
		g.cluster.logger.Debug("cannot check the manifest's generation", "error", err)
		g.validUntil = time.Now().Add(generationRetryPause)
		return nil
	}
	return err
}

func (g *GenerationCheck) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, generationTimeout)
	defer cancel()
	c := g.cluster
	end, err := c.Admin.Offset(ctx, meta.LogEnd, kafka.TopicPartition{Topic: c.metaTopic()})
	if err != nil || end == g.end {
		return err
	}
	records, err := c.readMeta(ctx, g.view.Topics[c.metaTopic()])
	if err != nil {
		return err
	}
	if err := g.view.CheckGeneration(records.Identity); err != nil {
		return err
	}
	g.end = records.end
	return nil
}

// CheckGeneration refuses if the pipeline's identity, as it is now, has a later manifest than the View.
func (v *View) CheckGeneration(now *Identity) error {
	if now == nil || now.ID != v.Identity.ID || now.generation() <= v.Identity.generation() {
		return nil
	}
	return refuse("Start this instance again, with the file that the pipeline was changed to",
		"the pipeline has been changed: its manifest is now of generation %d, and this instance runs generation %d",
		now.generation(), v.Identity.generation())
}
