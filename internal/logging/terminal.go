package logging

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// A Terminal keeps a line of progress below the log that is written to it.
type Terminal struct {
	out io.Writer
	// width returns the number of columns, or 0 if that is unknown.
	width func() int

	mu   sync.Mutex
	line string
}

// AsTerminal returns nil unless out is a terminal that can erase a line.
func AsTerminal(out io.Writer) *Terminal {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Terminal{out: out, width: func() int {
		columns, _, _ := term.GetSize(int(file.Fd()))
		return columns
	}}
}

// Write takes whole lines.
func (t *Terminal) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.line == "" {
		return t.out.Write(lines)
	}
	if _, err := io.WriteString(t.out, eraseLine+string(lines)+t.line); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// Show replaces the line of progress, which is ASCII. An empty one removes it.
func (t *Terminal) Show(line string) {
	// A line that wrapped could not be erased.
	if width := t.width(); width > 0 {
		line = line[:min(len(line), width-1)]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if line != t.line {
		t.line = line
		_, _ = io.WriteString(t.out, eraseLine+line) // the work does not depend on it
	}
}
