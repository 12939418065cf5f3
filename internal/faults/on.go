//go:build faults

package faults

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	bug    = Bug(os.Getenv("MULLION_BUG"))
	signal syscall.Signal
	step   Step
	delay  time.Duration
	passes atomic.Int64 // left until the signal
)

func init() {
	text := os.Getenv("MULLION_FAULT")
	if text == "" {
		return
	}
	action, rest, _ := strings.Cut(text, ":")
	name, count, _ := strings.Cut(rest, ":")
	n, err := strconv.ParseInt(count, 10, 64)
	signal = map[string]syscall.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGSTOP}[action]
	if err != nil || signal == 0 && action != "slow" {
		panic(fmt.Sprintf("MULLION_FAULT=%q is not kill:STEP:N, stop:STEP:N or slow:STEP:N", text))
	}
	step = Step(name)
	if action == "slow" {
		delay = time.Duration(n) * time.Millisecond
		return
	}
	passes.Store(n)
}

// Pass marks that the process has reached a step.
func Pass(s Step) {
	if s != step {
		return
	}
	time.Sleep(delay)
	if left := passes.Add(-1); left != 0 {
		return
	}
	fmt.Fprintf(os.Stderr, "injected fault at %s: %v\n", s, signal)
	_ = syscall.Kill(os.Getpid(), signal)
	// Another thread may take the signal; this one must not run on meanwhile.
	time.Sleep(100 * time.Millisecond)
}

// Has reports whether a bug is switched on.
func Has(b Bug) bool { return b == bug }
