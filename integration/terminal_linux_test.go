package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/mullion/mullion/internal/testutil/proxy"
	"github.com/mullion/mullion/internal/testutil/rig"
)

// onTerminal makes the pipeline's later processes log to a pseudo-terminal, and returns what that has been sent.
func onTerminal(p *rig.Pipeline) (screen func() string) {
	t, dir := p.T, p.T.TempDir()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	rig.Must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	rig.Must(t, err)
	// Reads of the master fail while nobody has the other end open.
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	shown, err := os.Create(filepath.Join(dir, "screen"))
	rig.Must(t, err)
	go func() {
		_, _ = io.Copy(shown, master)
		_, _ = shown.Close(), master.Close()
	}()

	script := fmt.Sprintf("#!/bin/sh\nTERM=xterm exec '%s' \"$@\" 2>%s\n", p.Binary, terminal.Name())
	p.Binary = filepath.Join(dir, "processor")
	// A process that is forked meanwhile would inherit the file, which then cannot be run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(p.Binary, []byte(script), 0o755)
	syscall.ForkLock.RUnlock()
	rig.Must(t, err)
	return func() string {
		text, err := os.ReadFile(shown.Name())
		rig.Must(t, err)
		return string(text)
	}
}

func TestATerminalShowsProgress(t *testing.T) {
	p := setUp(t, 1, unshuffledTotals+fixedID)
	p.Send("in", 0, manyUsers(1000, 1)...)
	p.Instance().RunToEnd()
	p.Send("in", 0, manyUsers(1500, 1)...)

	screen := onTerminal(p)
	shows := func(text string) {
		t.Helper()
		p.Eventually(text, func() error { return rig.Unless(strings.Contains(screen(), text), "the screen has %q", screen()) })
	}
	in := p.Instance()
	network := in.Proxy()
	p.HoldRestores(network)
	in.Launch("--stop-at-end")
	shows("restoring state: 0% of 1,0")
	network.Apply(proxy.Hold, kmsg.EndTxn)
	shows("reading to the end: 0% of 1,500 offsets")
	network.SetRule(nil)
	in.Wait().Expect(0)
	shows("reached the end of the input")
	p.Until("the progress to be erased", func() bool {
		return strings.HasSuffix(screen(), "\x1b[K") || strings.HasSuffix(screen(), "\n")
	})
}
