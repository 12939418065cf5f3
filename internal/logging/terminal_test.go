package logging

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProgressStaysBelowTheLog(t *testing.T) {
	var screen strings.Builder
	terminal := &Terminal{out: &screen, width: func() int { return 8 }}
	fmt.Fprintln(terminal, "first")
	terminal.Show("10%")
	terminal.Show("10%")
	fmt.Fprintln(terminal, "second")
	terminal.Show("20% of many")
	terminal.Show("")
	fmt.Fprintln(terminal, "third")
	if got, want := strings.ReplaceAll(screen.String(), eraseLine, "<"), "first\n<10%<second\n10%<20% of <third\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileIsNoTerminal(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if AsTerminal(file) != nil {
		t.Error("it was taken for one")
	}
}
