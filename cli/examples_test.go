package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

// A sample is an example's input or output.
type sample struct {
	text    string
	records bool
}

func checkExample(t *testing.T, file string, input, output sample) {
	t.Helper()
	form := map[bool]string{false: "values", true: "records"}
	got := invoke(t, input.text, "simulate", file, "--in", form[input.records], "--out", form[output.records])
	if got.status != 0 || got.stdout != output.text {
		t.Errorf("status %d\n%s\ngot\n%s\nwant\n%s", got.status, got.stderr, got.stdout, output.text)
	}
}

func TestExamples(t *testing.T) {
	for _, file := range append(glob(t, "../examples/*/pipeline.yaml"), glob(t, "../examples/*/*.sql")...) {
		dir := filepath.Dir(file)
		if _, err := os.Stat(filepath.Join(dir, "main.go")); err == nil {
			continue // It needs its own functions, and has its own test.
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			load := func(name string) sample {
				path := glob(t, filepath.Join(dir, name+"*.jsonl"))[0]
				return sample{text: read(t, path), records: strings.HasSuffix(path, ".records.jsonl")}
			}
			checkExample(t, file, load("input"), load("output"))
		})
	}
}

func manual(t *testing.T) []string { return append(glob(t, "../docs/*.md"), "../README.md") }

var exampleBlock = regexp.MustCompile("(?ms)^```(yaml|sql|json) (pipeline|input|output)( records)?\n(.*?)^```$")

// A block marked "json output" is checked against the last "json input" before it, and the last "yaml pipeline"
// or "sql pipeline".
func TestManualsExamples(t *testing.T) {
	checked := 0
	for _, page := range manual(t) {
		blocks := map[string]sample{}
		var fileName string
		for i, block := range exampleBlock.FindAllStringSubmatch(read(t, page), -1) {
			language, role := block[1], block[2]
			blocks[role] = sample{text: block[4], records: block[3] != ""}
			if role == "pipeline" {
				fileName = "pipeline." + language
			}
			if role == "output" {
				checked++
				t.Run(fmt.Sprintf("%s/block-%d", filepath.Base(page), i+1), func(t *testing.T) {
					checkExample(t, writeFile(t, fileName, blocks["pipeline"].text), blocks["input"], blocks["output"])
				})
			}
		}
	}
	if checked == 0 {
		t.Error("the manual has no example")
	}
}

var (
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestManualsLinks(t *testing.T) {
	for _, page := range manual(t) {
		for _, link := range localLink.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !hasHeading(read(t, target), link[2]) {
				t.Errorf("%s: the link %s leads nowhere", page, link[0])
			}
		}
	}
}

func hasHeading(page, slug string) bool {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == slug {
			return true
		}
	}
	return false
}
