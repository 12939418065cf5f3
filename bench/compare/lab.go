package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/bench"
	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/testutil/kraft"
)

const module = "github.com/mullion/mullion"

// A lab is what the jobs share: the cluster, built programs, loaded inputs and
// expected tables.
type lab struct {
	options
	cluster  *kraft.Cluster // nil with -brokers
	client   *kgo.Client
	admin    *kadm.Client
	dir      string
	prefix   string // of every topic that the lab makes
	trials   int
	inputs   map[bench.Stream]string
	expected map[expectation]bench.Digest
	built    map[string]string
}

type expectation struct {
	workload string
	stream   bench.Stream
}

func openLab(ctx context.Context, o options) (_ *lab, err error) {
	l := &lab{
		options: o, prefix: "bench-" + strings.ToLower(rand.Text()[:8]) + "-",
		inputs: map[bench.Stream]string{}, expected: map[expectation]bench.Digest{}, built: map[string]string{},
	}
	if l.dir, err = os.MkdirTemp("", "mullion-bench-"); err != nil {
		return nil, err
	}
	if err := l.connect(ctx); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) connect(ctx context.Context) (err error) {
	if len(l.brokers) == 0 {
		log.Print("starting Apache Kafka ", kraft.Version)
		// With no trimmed segment ever removed, a topic's size is what was written to it.
		keepSegments := map[string]string{"log.initial.task.delay.ms": "0", "log.retention.check.interval.ms": "604800000"}
		if l.cluster, err = kraft.Start(ctx, kraft.Options{Fast: true, Settings: keepSegments}); err != nil {
			return err
		}
		l.brokers = l.cluster.Brokers()
	}
	if l.client, err = l.newClient(kgo.MaxBufferedRecords(50_000), kgo.ProducerLinger(time.Second)); err != nil {
		return err
	}
	l.admin = kadm.NewClient(l.client)
	if err := l.client.Ping(ctx); err != nil {
		return fmt.Errorf("reaching %s: %w", strings.Join(l.brokers, ","), err)
	}
	return nil
}

func (l *lab) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(l.brokers...), kgo.MetadataMinAge(250*time.Millisecond))...)
}

func (l *lab) close() (err error) {
	if l.cluster != nil {
		err = l.cluster.Close()
	} else if l.trials > 0 || len(l.inputs) > 0 {
		err = l.deleteTopics(l.prefix)
	}
	if l.client != nil {
		l.client.Close()
	}
	return errors.Join(err, os.RemoveAll(l.dir))
}

func (l *lab) createTopic(ctx context.Context, name, cleanup string) error {
	settings := map[string]*string{"cleanup.policy": &cleanup}
	if _, err := l.admin.CreateTopic(ctx, bench.Partitions, -1, settings, name); err != nil {
		return fmt.Errorf("creating %s: %w", name, err)
	}
	// A broker that is still deleting the last trial's topics shows new ones late.
	for {
		topics, err := l.admin.ListTopics(ctx, name)
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", name, err)
		}
		if len(topics[name].Partitions) == bench.Partitions {
			return nil
		}
		if !kafka.Sleep(ctx, pollInterval) {
			return fmt.Errorf("waiting for %s: %w", name, context.Cause(ctx))
		}
	}
}

// deleteTopics has its own deadline, since it also runs after an interruption.
func (l *lab) deleteTopics(prefix string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	topics, err := l.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	var ours []string
	for name := range topics {
		if strings.HasPrefix(name, prefix) {
			ours = append(ours, name)
		}
	}
	_, err = l.admin.DeleteTopics(ctx, ours...)
	return err
}

// input returns a topic that holds the stream.
func (l *lab) input(ctx context.Context, s bench.Stream) (string, error) {
	if topic, loaded := l.inputs[s]; loaded {
		return topic, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	log.Printf("loading %d bids", s.Size)
	topic := fmt.Sprintf("%sbids-%d", l.prefix, len(l.inputs))
	l.inputs[s] = topic
	if err := l.createTopic(ctx, topic, "delete"); err != nil {
		return "", err
	}
	return topic, s.Shape.Produce(ctx, l.client, topic, s.All())
}

func (l *lab) expectedTable(w bench.Workload, s bench.Stream) bench.Digest {
	key := expectation{w.Name, s}
	if _, known := l.expected[key]; !known {
		l.expected[key] = w.Expected(s)
	}
	return l.expected[key]
}

func (l *lab) ends(ctx context.Context, topic string) (sum int64, err error) {
	ends, err := l.admin.ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return sum, errors.Join(err, ends.Error())
}

// once builds a program the first time that it is needed.
func (l *lab) once(name string, build func(path string) (string, error)) (program string, err error) {
	if program = l.built[name]; program != "" {
		return program, nil
	}
	log.Print("building ", name)
	if program, err = build(filepath.Join(l.dir, name)); err != nil {
		return "", fmt.Errorf("building %s: %w", name, err)
	}
	l.built[name] = program
	return program, nil
}

func (l *lab) goBinary(ctx context.Context, pkg string) (string, error) {
	return l.once(filepath.Base(pkg), func(path string) (string, error) {
		build := exec.CommandContext(ctx, "go", "build", "-o", path, module+"/"+pkg)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		return path, runTool(build)
	})
}

func runTool(tool *exec.Cmd) error {
	if output, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
