// Package cluster knows what a pipeline keeps in Kafka besides its records:
// its topics, its identity in the meta topic, and its group's offsets. It
// checks that these still fit each other and the plan, and refuses if not.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/plan"
)

const (
	connectTimeout = 5 * time.Second
	// patience bounds an exchange that a healthy cluster finishes at once.
	patience = 30 * time.Second
)

// A RefusalError is an error that no retry cures: going on would lose or double results.
type RefusalError struct {
	Cause, WayOut string
}

func (r *RefusalError) Error() string {
	if r.WayOut == "" {
		return r.Cause
	}
	return r.Cause + ". " + r.WayOut
}

const startOver = "`processor reset` discards the state, so that the next run starts again from source.start"

func refuse(wayOut, cause string, args ...any) error {
	return &RefusalError{Cause: fmt.Sprintf(cause, args...), WayOut: wayOut}
}

// A Cluster is one pipeline's connection to Kafka. It is safe for concurrent use.
type Cluster struct {
	// ID is the cluster's own.
	ID      string
	Fetcher *fetch.Fetcher

	plan   *plan.Plan
	group  string
	logger *slog.Logger
	gate   *kafka.Gate
	client *kgo.Client
	admin  *kadm.Client
	// readingMeta keeps to one cursor on the meta topic.
	readingMeta sync.Mutex
}

// ClientOptions returns what all of a pipeline's clients share, and then more.
func (c *Cluster) ClientOptions(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat(c.gate.Options(), []kgo.Opt{
		kgo.SeedBrokers(c.plan.Config.Kafka.Brokers...),
		kgo.ClientID("mullion-" + c.plan.Config.Name),
		kgo.DisableClientMetrics(),
		// The defaults take seconds to notice a new topic, leader or coordinator.
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.MetadataMaxAge(30 * time.Second),
		kgo.RetryBackoffFn(kafka.Backoff),
	}, more)
}

// Connect reaches the plan's brokers, or says within seconds that it cannot.
func Connect(ctx context.Context, p *plan.Plan, logger *slog.Logger) (*Cluster, error) {
	if len(p.Config.Kafka.Brokers) == 0 {
		return nil, refuse("Set kafka.brokers, or pass --brokers", "no broker is named")
	}
	c := &Cluster{plan: p, group: p.Config.Name, logger: logger, gate: kafka.New(&p.Config.Kafka, connectTimeout, logger)}
	if err := c.gate.Prepare(ctx); err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(c.ClientOptions()...)
	if err != nil {
		return nil, err
	}
	c.client, c.admin = client, kadm.NewClient(client)
	if err = c.greet(ctx); err == nil {
		c.Fetcher, err = fetch.New(c.ClientOptions()...)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) greet(ctx context.Context) error {
	timeout := connectTimeout
	if kafka := &c.plan.Config.Kafka; kafka.TLS.On() || kafka.SASL != nil {
		timeout = patience // handshakes are the first thing that a busy broker is slow at
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would mean all
	resp, err := req.RequestWith(ctx, c.client)
	// A refused connection comes back at once, and may be only a broker that is restarting.
	for failures := 0; err != nil && c.gate.Denied() == nil && failures < 7 && kafka.Sleep(ctx, kafka.Backoff(failures)); failures++ {
		resp, err = req.RequestWith(ctx, c.client)
	}
	if err != nil {
		return fmt.Errorf("cannot reach Kafka at %s: %w", strings.Join(c.plan.Config.Kafka.Brokers, ","), c.gate.Explain(err))
	}
	if resp.ClusterID != nil {
		c.ID = *resp.ClusterID
	}
	// A seed that answers may still advertise addresses that only work inside its own network.
	answers := make(chan error, len(resp.Brokers))
	for _, b := range resp.Brokers {
		go func() {
			_, err := c.client.Broker(int(b.NodeID)).Request(ctx, &kmsg.MetadataRequest{Topics: req.Topics})
			if err != nil {
				err = fmt.Errorf("cannot reach Kafka at %s:%d, the address that broker %d advertises: %w", b.Host, b.Port, b.NodeID, c.gate.Explain(err))
			}
			answers <- err
		}()
	}
	for range resp.Brokers {
		if err = <-answers; err == nil {
			break
		}
	}
	return err
}

// Denied returns why a connection of any client was denied, or nil. Clients
// take that for an outage, and would wait for ever.
func (c *Cluster) Denied() error { return c.gate.Denied() }

// Explain adds to a failure the denied connection or the missing ACLs behind it.
func (c *Cluster) Explain(ctx context.Context, err error) error {
	if denial := c.Denied(); err != nil && denial != nil && !errors.Is(err, kafka.ErrDenied) {
		return fmt.Errorf("%w: %w", err, denial)
	}
	return c.nameACLs(ctx, err)
}

// Close ends all connections.
func (c *Cluster) Close() {
	c.Fetcher.Close()
	c.client.Close()
}

// TransactionVersion returns the level of the cluster's transaction.version feature.
func (c *Cluster) TransactionVersion(ctx context.Context) (int16, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "mullion", "1"
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return 0, err
	}
	for _, feature := range resp.FinalizedFeatures {
		if feature.Name == "transaction.version" {
			return feature.MaxVersionLevel, nil
		}
	}
	return 0, kerr.ErrorForCode(resp.ErrorCode)
}

// errPending marks what the cluster is expected to put right by itself.
var errPending = errors.New("not ready")

// persist repeats an attempt for as long as it fails in a way that passes.
func persist[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for failures := 0; ; failures++ {
		result, err := attempt()
		if !kerr.IsRetriable(err) && !errors.Is(err, errPending) {
			return result, err
		}
		if !kafka.Sleep(ctx, min(kafka.Backoff(failures), 250*time.Millisecond)) {
			return result, err
		}
	}
}
