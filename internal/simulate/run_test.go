package simulate

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/load"
)

func TestAFullDiskIsAnError(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	p, _, err := load.Plan("p.yaml", []byte(`
name: x
state: {memory: 1MiB}
source: {topics: [in], fields: {id: string}}
steps: [deduplicate: {by: [id]}]
sinks: [topic: out]`), logical.Functions{})
	if err != nil {
		t.Fatal(err)
	}
	var input strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&input, "{\"id\":\"%0500d\"}\n", i)
	}
	for _, room := range []int64{0, 20} {
		var writes atomic.Int64
		disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && writes.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		}))
		err = Run(t.Context(), p, strings.NewReader(input.String()), io.Discard, Options{Logger: slog.New(slog.DiscardHandler), disk: disk})
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "TMPDIR") {
			t.Errorf("with room for %d writes: got %v, want the cause and the remedy", room, err)
		}
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
