//go:build deploy && linux

// Package deploy tests the manifests on a real Kubernetes API server, and stands
// in for the kubelet to run their pods. check.sh provides the tools.
package deploy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/testutil/child"
	"github.com/mullion/mullion/internal/testutil/rig"
)

const binaryVariable = "MULLION_POD_BINARY"

func TestMain(m *testing.M) {
	if os.Getenv(binaryVariable) != "" {
		m.Run()
	} else if err := runIsolated(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs the tests again on a network that has only loopback. There a
// pod keeps its own ports and host names, and reaches nothing real.
func runIsolated() error {
	dir, err := os.MkdirTemp("", "mullion-deploy-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "processor")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/processor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	tests := exec.Command("sh", append([]string{"-c", `ip link set lo up && exec "$@"`, "sh"}, os.Args...)...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), binaryVariable+"="+binary), os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := tests.Start(); err != nil {
		return fmt.Errorf("these tests need root, for namespaces of their own: %w", err)
	}
	return tests.Wait()
}

// serve runs a server until the test ends.
func serve(t *testing.T, cmd *exec.Cmd) *child.Process {
	t.Helper()
	process, err := child.Start(cmd, filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the last lines of %s:\n%s", cmd.Path, process.Tail(15))
		}
	})
	return process
}

// output runs a command. Its error holds what the command complained of.
func output(input []byte, name string, args ...string) ([]byte, error) {
	var complaints strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	text, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &complaints)
	}
	return text, err
}

func eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	(&rig.Pipeline{T: t, Patience: 2 * time.Minute}).Eventually(what, condition)
}

// get fails unless the status is 200.
func get(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return text
}

func write(t *testing.T, path string, text []byte, mode os.FileMode) string {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.WriteFile(path, text, mode))
	return path
}
