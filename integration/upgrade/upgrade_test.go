//go:build upgrade

package upgrade_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mullion/mullion/internal/faults"
	"github.com/mullion/mullion/internal/testutil/rig"
)

const newerFormat = "newer (format )?than this binary"

// Each query goes on once with its state directory and once without. In one of the two the release is killed.
func TestEachKindOfStateGoesOn(t *testing.T) {
	t.Parallel()
	for i, q := range queries {
		for n, disk := range []string{"kept", "lost"} {
			ending := []string{"stopped", "killed"}[(i+n)%2]
			t.Run(q.name+"/"+ending+", directory "+disk, func(t *testing.T) {
				j := newJob(t, q, fixedID)
				in := j.Instance()
				if ending == "killed" {
					j.killWithUnreadFrames(in)
				} else {
					in.RunToEnd()
				}
				if disk == "lost" {
					in.LoseDisk()
				}
				j.useBuild()
				j.finish(in)
				if !j.migrated() {
					t.Error("the meta topic is still of format 1")
				}
			})
		}
	}
}

func TestAKillDuringTheMigrationIsHarmless(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]faults.Step{
		"migration": {faults.MigrationBegun, faults.MigrationRecorded, faults.StoreOpened},
		"restore":   {faults.RestoreBegun, faults.RestoreBatch, faults.RestoreDone},
		// No commit succeeds before the fifth kill, so each of those strikes the first in format 2.
		"commit": {faults.Frozen, faults.Producing, faults.Produced, faults.Fenced, faults.Committed, faults.Persisted},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, topPerWindow, fixedID)
			in := j.Instance()
			j.killWithUnreadFrames(in)
			if name == "restore" {
				in.LoseDisk()
			}
			j.Binary = rig.Build(t, "./cmd/processor", "faults")
			for _, step := range steps {
				j.send(40)
				in.Env = []string{"MULLION_FAULT=kill:" + string(step) + ":1"}
				in.Run().Expect(-1, "injected fault at "+string(step))
			}
			in.Env = nil
			j.useBuild()
			j.finish(in)
		})
	}
}

func TestRollingUpgrade(t *testing.T) {
	t.Parallel()
	for name, freeze := range map[string]bool{"two old instances run": false, "one runs and one is frozen": true} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, topPerWindow, ownIDs)
			running, other := j.Instance(), j.Instance()
			running.Launch()
			other.Launch()
			j.AwaitMembers(2)
			j.advance()
			j.advance()
			if freeze {
				j.send(40)
				other.Process().Signal(syscall.SIGSTOP)
			}

			j.useBuild()
			upgraded := j.Start()
			j.Until("the migration", j.migrated)
			upgraded.AwaitReady()
			for range 4 {
				j.advance()
			}
			if freeze {
				other.Process().Signal(syscall.SIGCONT)
				j.advance()
				// It has lost its tasks, and must not take new ones.
				other.Wait().Expect(1, newerFormat)
			}
			for _, old := range []*rig.Instance{running, other} {
				old.Process().Signal(syscall.SIGTERM)
				if outcome := old.Wait(); outcome.Status != 0 {
					outcome.Expect(1, newerFormat)
				}
				j.advance()
			}
			upgraded.Stop()
			j.finish(upgraded)
		})
	}
}

func TestTheReleaseRefusesMigratedState(t *testing.T) {
	j := newJob(t, topPerWindow, fixedID)
	in, withOldDisk, withNoDisk := j.Instance(), j.Instance(), j.Instance()
	in.RunToEnd()
	rig.Must(t, os.CopyFS(withOldDisk.StateDir, os.DirFS(in.StateDir)))
	j.useBuild()
	j.send(40)
	in.RunToEnd()

	j.useRelease()
	j.send(40)
	j.expectUntouched(func() {
		for _, old := range []*rig.Instance{in, withOldDisk, withNoDisk} {
			old.Run().Expect(1, newerFormat)
		}
	})
	j.useBuild()
	j.finish(in)
}

func TestTheReleaseGoesOnUnlessTheStateWasMigrated(t *testing.T) {
	j := newJob(t, topPerWindow, fixedID)
	in := j.Instance()
	j.killWithUnreadFrames(in)

	j.useBuild()
	j.expectUntouched(func() {
		j.Command("check", "--live").Expect(0, "migrat")
		j.Command("status").Expect(0, "migrat")
		j.Define(strings.Replace(j.file, "limit: 3", "limit: 4", 1))
		in.Run().Expect(1, `top "leaders", limit: was 3, is now 4`)
	})
	j.useRelease()
	j.Define(j.file)
	j.finish(in)
}
