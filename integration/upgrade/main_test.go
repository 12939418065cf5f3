//go:build upgrade

// Package upgrade_test has the last release process the first part of a stream, and this build the
// rest. The results must equal a batch computation over the whole stream.
package upgrade_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/mullion/mullion/internal/testutil/rig"
)

var (
	releaseCommit = flag.String("release", "", "the `commit` of the last release, which is built from this repository's history")
	releaseBinary = flag.String("release-binary", "", "the absolute `path` of that release's binary, to use in place of building it")

	releaseDir string
)

func TestMain(m *testing.M) {
	var err error
	if releaseDir, err = os.MkdirTemp("", "mullion-release-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(releaseDir)
	rig.Main(m, rig.Defaults{Apache: true})
}

// release returns the binary of the last release.
var release = sync.OnceValues(func() (string, error) {
	if *releaseBinary != "" {
		return *releaseBinary, nil
	}
	if *releaseCommit == "" {
		return "", errors.New("pass -release or -release-binary, or run `make upgrade`")
	}
	archive := filepath.Join(releaseDir, "source.tar")
	for _, args := range [][]string{
		{"git", "-C", "../..", "archive", "--output", archive, *releaseCommit},
		{"tar", "-C", releaseDir, "-xf", archive},
		{"go", "build", "-C", releaseDir, "-buildvcs=false", "-o", "processor", "./cmd/processor"},
	} {
		command := exec.Command(args[0], args[1:]...)
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return filepath.Join(releaseDir, "processor"), nil
})
