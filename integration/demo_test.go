package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/internal/testutil/child"
	"github.com/mullion/mullion/internal/testutil/rig"
)

const demoPatience = 90 * time.Second

// startDemo also returns a function that awaits a clean end.
func startDemo(t *testing.T, flags ...string) (*child.Process, func()) {
	t.Helper()
	t.Parallel()
	temporary := t.TempDir()
	command := exec.CommandContext(t.Context(), rig.Build(t, "./cmd/processor"), append([]string{"demo"}, flags...)...)
	command.Env = append(os.Environ(), "TMPDIR="+temporary)
	demo, err := child.Start(command, filepath.Join(t.TempDir(), "screen"))
	rig.Must(t, err)
	t.Cleanup(demo.Kill)
	return demo, func() {
		t.Helper()
		select {
		case <-demo.Exited():
		case <-time.After(demoPatience):
			t.Fatalf("the demo has not ended:\n%s", demo.Output())
		}
		if left, err := os.ReadDir(temporary); !demo.State().Success() || err != nil || len(left) > 0 {
			t.Errorf("the demo ended with %s, and left %v (%v):\n%s", demo.State(), left, err, demo.Output())
		}
	}
}

func TestDemoEndsAfterItsDuration(t *testing.T) {
	demo, awaitEnd := startDemo(t, "--duration", "1s")
	if awaitEnd(); !strings.Contains(demo.Output(), "tumbling: 5s") {
		t.Errorf("the screen lacks the pipeline file:\n%s", demo.Output())
	}
}

func TestDemoServesAConsumerUntilItIsInterrupted(t *testing.T) {
	demo, awaitEnd := startDemo(t)
	ctx, cancel := context.WithTimeout(t.Context(), demoPatience)
	defer cancel()
	invitation := regexp.MustCompile(`(?s)kcat -C -b (127\.0\.0\.1:\d+) -t (\w+).*\| \+U `)
	var found []string
	for ; found == nil; found = invitation.FindStringSubmatch(demo.Output()) {
		if ctx.Err() != nil || !demo.Running() {
			t.Fatalf("the screen shows no address, or no correction:\n%s", demo.Output())
		}
		time.Sleep(50 * time.Millisecond)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(found[1]), kgo.ConsumeTopics(found[2]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	rig.Must(t, err)
	defer client.Close()
	story := regexp.MustCompile(`^\{"op":"\+I".*"op":"-U".*"op":"\+U"`)
	for values := ""; !story.MatchString(values); {
		if ctx.Err() != nil {
			t.Fatalf("the topic %s holds only %s", found[2], values)
		}
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values += string(r.Value) })
	}
	demo.Signal(os.Interrupt)
	awaitEnd()
}
