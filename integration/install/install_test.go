//go:build install

// Package install tests the ways in which users get Mullion, from a tagged copy
// of the work tree.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/testutil/child"
	"github.com/mullion/mullion/internal/testutil/rig"
)

const (
	module  = "github.com/mullion/mullion"
	version = "v0.99.0"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Defaults{}) }

func TestInstall(t *testing.T) {
	repository := publish(t)
	t.Run("release archive", func(t *testing.T) {
		out, dir := t.TempDir(), t.TempDir()
		run(t, repository, "make", "release", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "RELEASE_DIR="+out)
		run(t, out, "shasum", "-c", "mullion-"+version+".sha256")
		name := strings.Join([]string{"mullion", version, runtime.GOOS, runtime.GOARCH}, "-")
		run(t, dir, "tar", "-xzf", filepath.Join(out, name+".tar.gz"))
		dir = filepath.Join(dir, name)
		run(t, dir, "ls", "LICENSE", "deploy/base/kustomization.yaml", "third-party/github.com/twmb/franz-go/LICENSE")
		run(t, dir, "./processor", "check", "examples/user-sessions/pipeline.yaml")
		expectToWork(t, filepath.Join(dir, "processor"))
	})
	t.Run("go install", func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("GOBIN", dir)
		run(t, dir, "go", "install", module+"/cmd/processor@"+version)
		expectToWork(t, filepath.Join(dir, "processor"))
	})
	t.Run("a module with a function", func(t *testing.T) {
		dir := t.TempDir()
		rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/shouting")))
		run(t, dir, "go", "mod", "init", "example.com/shouting")
		run(t, dir, "go", "get", module+"/cli@"+version)
		run(t, dir, "go", "build")
		binary := filepath.Join(dir, "shouting")
		expectVersion(t, binary)
		expectResult(t, binary, "window: {count: 2, apply: {function: shout}}", `{"user":"A"}`, `{"user":"A"}`)
	})
}

// publish commits and tags the work tree in a new repository, and has the go
// command find the module there.
func publish(t *testing.T) (repository string) {
	repository, scratch := t.TempDir(), t.TempDir()
	root, err := filepath.Abs("../..")
	rig.Must(t, err)
	rig.Build(t, "./cmd/processor") // the rig's own, while the go command still has its usual caches
	downloads := filepath.Join(run(t, root, "go", "env", "GOMODCACHE"), "cache", "download")
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL":  filepath.Join(scratch, "gitconfig"),
		"GIT_ALLOW_PROTOCOL": "file",
		"GOPRIVATE":          module,
		// The made-up version must stay out of the real module cache, which still serves the dependencies.
		"GOMODCACHE": filepath.Join(scratch, "modules"),
		"GOPROXY":    "file://" + downloads + "," + run(t, root, "go", "env", "GOPROXY"),
		// With -trimpath, the three builds share their compiled packages.
		"GOFLAGS":     "-modcacherw -trimpath",
		"CGO_ENABLED": "0",
	} {
		t.Setenv(name, value)
	}
	for _, args := range [][]string{
		{"config", "--global", "url.file://" + repository + ".insteadOf", "https://" + module},
		{"config", "--global", "user.name", "test"},
		{"config", "--global", "user.email", "test@example.com"},
		{"init"},
		{"--work-tree", root, "add", "--all"},
		{"commit", "--message", "release"},
		{"tag", version},
		{"checkout", "."},
	} {
		run(t, repository, "git", args...)
	}
	return repository
}

func expectToWork(t *testing.T, binary string) {
	expectVersion(t, binary)
	expectDemo(t, binary)
	expectResult(t, binary, "aggregate: {group_by: [user], select: {total: sum(n)}}", `{"user":"a","total":3}`)
}

func expectVersion(t *testing.T, binary string) {
	if got := run(t, t.TempDir(), binary, "version"); !strings.HasPrefix(got, "mullion "+version+" ") {
		t.Errorf("the version is %q, want %s", got, version)
	}
}

func expectDemo(t *testing.T, binary string) {
	cmd := exec.Command(binary, "demo")
	cmd.Dir = t.TempDir()
	demo, err := child.Start(cmd, filepath.Join(cmd.Dir, "log"))
	rig.Must(t, err)
	defer demo.Kill()
	(&rig.Pipeline{T: t, Patience: 90 * time.Second}).Eventually("a correction", func() error {
		return rig.Unless(strings.Contains(demo.Output(), "| +U "), "the demo shows:\n%s", demo.Output())
	})
	demo.Signal(os.Interrupt)
	if state := demo.State(); !state.Success() {
		t.Errorf("the demo ended with %s:\n%s", state, demo.Tail(10))
	}
}

// expectResult runs a pipeline of one step on a broker.
func expectResult(t *testing.T, binary, step string, rows ...string) {
	p := rig.New(t)
	p.Binary = binary
	p.CreateTopic("in", 1)
	p.Define(`
source: {topics: [$NAME-in], fields: {user: string, n: int}}
steps: [{` + step + `}]
sinks: [{topic: $NAME-out, changelog: retract}]`)
	p.Send("in", 0, `{"user":"a","n":1}`, `{"user":"a","n":2}`)
	p.Instance().RunToEnd()
	p.Table("out").Expect(rig.RowsOf(rows...))
}

func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}
