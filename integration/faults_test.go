package integration

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mullion/mullion/integration/internal/workload"
	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestCorruptPebbleDirectoryIsRebuilt(t *testing.T) {
	scribble := func(content []byte) []byte {
		copy(content[len(content)/10:], bytes.Repeat([]byte("scribble"), 8))
		return content
	}
	for _, c := range []struct {
		name, files string
		spoil       func(content []byte) []byte // nil deletes
	}{
		{"every file overwritten", "*", func(content []byte) []byte { return bytes.Repeat([]byte{0xa5}, len(content)) }},
		{"blocks of tables", "*.sst", scribble},
		{"tables cut short", "*.sst", func(content []byte) []byte { return content[:len(content)/2] }},
		{"tables deleted", "*.sst", nil},
		{"manifest deleted", "MANIFEST-*", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			const users = 1000
			p := setUp(t, 1, totals)
			in := p.Instance()
			p.Send("in", 0, manyUsers(users, 1)...)
			in.RunToEnd()
			in.RunToEnd() // Opening turns the log into tables.

			files, err := filepath.Glob(filepath.Join(in.StateDir, "pebble", c.files))
			if err != nil || len(files) == 0 {
				t.Fatalf("no file is called %s (error %v)", c.files, err)
			}
			for _, file := range files {
				content, err := os.ReadFile(file)
				rig.Must(t, errors.Join(err, os.Remove(file)))
				if c.spoil != nil {
					rig.Must(t, os.WriteFile(file, c.spoil(content), 0o600))
				}
			}
			p.Send("in", 0, manyUsers(users, 2)...)
			in.Run("--stop-at-end").Expect(0, "rebuil")
			p.Table("out").Expect(manyTotals(users, 3))
		})
	}
}

func TestWorkResumesAfterAnOutage(t *testing.T) {
	p, stream, in := underLoad(t, workload.Tumbling, "")
	in.Stop()
	network := in.Proxy()
	in.Start()
	awaitCommit(p)

	network.Apply(proxy.Refuse)
	network.Cut()
	p.AwaitMembers(0)
	in.AwaitStatus("/healthz", 200) // A restart would not bring the broker back.
	network.SetRule(nil)
	awaitCommit(p)
	expectExactlyOnce(p, stream, in)
}

func TestCommitWithAnUnknownOutcome(t *testing.T) {
	for name, verdict := range map[string]proxy.Verdict{"committed": proxy.LoseResponse, "aborted": proxy.Refuse} {
		t.Run(name, func(t *testing.T) {
			p, stream, in := underLoad(t, workload.Tumbling, "")
			in.Stop()
			network := in.Proxy()
			in.Start()
			awaitCommit(p)
			p.CutCommit(network, verdict, true)
			expectExactlyOnce(p, stream, in)
		})
	}
}

func TestZombieIsFenced(t *testing.T) {
	p, stream, survivor := underLoad(t, workload.Timers, "")
	p.Binary = rig.Build(t, "./cmd/processor", "faults")
	zombie := p.Instance()
	network := zombie.Proxy()
	zombie.Env = []string{"MULLION_FAULT=stop:frozen:2"}
	zombie.Start()
	zombie.AwaitFaultPoint()
	p.AwaitMembers(1)
	p.AwaitConsumed("in")
	zombie.Wake(network)
	p.AwaitMembers(2)
	expectExactlyOnce(p, stream, survivor, zombie)
}
