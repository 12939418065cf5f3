package cli

import (
	"strings"
	"testing"
)

// The scripts ask the binary, which answers with words and cobra's directive.
func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"sch":                "schema :4",
		"run ":               "yaml yml sql :8",
		"run p.yaml ":        ":4",
		"run p.yaml --stop":  "--stop-at-end :4",
		"run --state-dir ":   ":16",
		"run --brokers ":     ":4",
		"run --log-format ":  "text json :4",
		"check --log-level ": "debug info warn error :4",
		"simulate p.yaml ":   ":0",
		"simulate --in ":     "values records :4",
		"version ":           ":4",
	} {
		got := invoke(t, "", strings.Split("__completeNoDesc "+line, " ")...)
		if words := strings.Join(strings.Fields(got.stdout), " "); words != want {
			t.Errorf("%q completes to %q, want %q", line, words, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if got := invoke(t, "", "completion", shell); got.status != 0 || !strings.Contains(got.stdout, "__complete") {
			t.Errorf("the script for %s: status %d, %s", shell, got.status, got.stderr)
		}
	}
}
