package yaml_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/pipeline/load"
)

var caseInput = regexp.MustCompile(`(?ms)^(?:refuse|graph|describe|stages|store|manifest|change)\b[^\n]*\n(.*?)\n----$`)

// seedFiles returns the pipeline files of all the data-driven cases.
func seedFiles(tb testing.TB) (files []string) {
	tb.Helper()
	names, err := filepath.Glob("testdata/cases/*")
	if err != nil || len(names) == 0 {
		tb.Fatalf("no cases: %v", err)
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		for _, match := range caseInput.FindAllStringSubmatch(string(text), -1) {
			files = append(files, complete(&datadriven.TestData{Input: match[1]}))
		}
	}
	return files
}

// checkLoad holds for any file: it gets errors with positions, or a plan that is whole.
func checkLoad(t *testing.T, file string) {
	t.Helper()
	p, _, err := load.Plan("p.yaml", []byte(file), testFunctions())
	if err == nil {
		checkWhole(t, p)
		return
	}
	mistakes, ok := errors.AsType[config.Errors](err)
	if !ok || len(mistakes) == 0 {
		t.Fatalf("got %#v, want config.Errors for\n%s", err, file)
	}
	for _, e := range mistakes {
		if e.Line < 1 || e.Column < 1 || strings.Contains(e.Message, "%!") && !strings.Contains(file, "%") {
			t.Fatalf("malformed error %q for\n%s", e, file)
		}
	}
}

func checkWhole(t *testing.T, p *physical.Plan) {
	t.Helper()
	layout := layoutOf(p)
	_, err := manifest.Bind(p, layout.Manifest)
	if err = errors.Join(err, layout.Describe(io.Discard)); err != nil {
		t.Fatal(err)
	}
	fed := map[*logical.Sink]bool{}
	for step := range p.Steps() {
		for _, sink := range step.Sinks {
			fed[sink.Sink] = true
		}
		for i, field := range step.Schema {
			if field.Type.String() == "nil" || step.Schema.Index(field.Name) != i {
				t.Fatalf("step %s has the output %v", step.Name, step.Schema)
			}
		}
	}
	if len(fed) != len(p.Sinks()) {
		t.Fatalf("%d of %d sinks are fed", len(fed), len(p.Sinks()))
	}
}

func FuzzLoad(f *testing.F) {
	for _, file := range seedFiles(f) {
		f.Add(file)
	}
	f.Fuzz(checkLoad)
}

// TestEachValueSpoilt reaches the ways of going on after an error, which random bytes seldom do.
func TestEachValueSpoilt(t *testing.T) {
	word := regexp.MustCompile(`\{[^{}\n]*\}|\[[^\[\]\n]*\]|\w+`)
	spoilers := []string{"", "zzz", "{}", "[]", "f(a, b)", "nil"}
	tried := 0
	for _, file := range seedFiles(t) {
		own, _, _ := strings.Cut(file, "name: p\n")
		for _, at := range word.FindAllStringIndex(own, -1) {
			checkLoad(t, file[:at[0]]+spoilers[tried%len(spoilers)]+file[at[1]:])
			tried++
		}
	}
}
