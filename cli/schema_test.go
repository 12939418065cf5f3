package cli

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/mullion/mullion/config"
)

// editor returns what validates a file as an editor would. Compiling also checks the schema against its draft.
func editor(t *testing.T) func(file string) error {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	printed, err := jsonschema.UnmarshalJSON(strings.NewReader(invoke(t, "", "schema").stdout))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("schema.json", printed))
	schema, err := compiler.Compile("schema.json")
	must(err)
	return func(file string) error {
		var document any
		must(yaml.Unmarshal([]byte(file), &document))
		text, err := json.Marshal(document)
		must(err)
		document, err = jsonschema.UnmarshalJSON(bytes.NewReader(text))
		must(err)
		return schema.Validate(document)
	}
}

var parseCase = regexp.MustCompile(`(?ms)^parse[^\n]*\n(.*?)^----\n(name: )?`)

// shippedPipelines returns every good file of the repository, by where it is.
func shippedPipelines(t *testing.T) map[string][]string {
	files := map[string][]string{}
	for _, pattern := range []string{"examples/*/pipeline.yaml", "bench/pipelines/*.yaml", "deploy/*/pipeline.yaml", "deploy/overlays/*/pipeline.yaml", "internal/demo/*.yaml"} {
		for _, path := range glob(t, "../"+pattern) {
			files[path] = []string{read(t, path)}
		}
	}
	for _, page := range manual(t) {
		for _, block := range exampleBlock.FindAllStringSubmatch(read(t, page), -1) {
			if block[1] == "pipeline" {
				files[page] = append(files[page], block[3])
			}
		}
	}
	const everyKey = "../config/testdata/values"
	for _, c := range parseCase.FindAllStringSubmatch(read(t, everyKey), -1) {
		if accepted := c[2] != ""; accepted {
			files[everyKey] = append(files[everyKey], c[1])
		}
	}
	if len(files[everyKey]) == 0 {
		t.Fatalf("%s has no case", everyKey)
	}
	return files
}

func TestSchemaAcceptsEveryShippedPipeline(t *testing.T) {
	validate := editor(t)
	for place, files := range shippedPipelines(t) {
		for _, file := range files {
			if err := validate(file); err != nil {
				t.Errorf("%s: %v\n%s", place, err, file)
			}
		}
	}
}

// Each key of each example gets a letter too many. Where users choose the names, both sides accept it.
func TestSchemaAndLoaderAgreeOnMisspeltKeys(t *testing.T) {
	validate, refused := editor(t), 0
	for _, path := range slices.Concat(glob(t, "../examples/*/pipeline.yaml"), glob(t, "../bench/pipelines/*.yaml")) {
		file := read(t, path)
		for _, key := range regexp.MustCompile(`\w+:\s`).FindAllStringIndex(file, -1) {
			typo := file[:key[1]-2] + "x" + file[key[1]-2:]
			_, loadErr := config.Parse(path, []byte(typo))
			unknown := loadErr != nil && strings.Contains(loadErr.Error(), "unknown key")
			if err := validate(typo); (err != nil) != unknown {
				t.Errorf("%s, %q: the schema says %v, and the loader %v", path, file[key[0]:key[1]], err, loadErr)
			} else if unknown {
				refused++
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d typos were refused", refused)
	}
}

func TestSchemaAndLoaderAgreeOnValues(t *testing.T) {
	t.Setenv("N", "3")
	validate := editor(t)
	for _, c := range []struct {
		old, new string
		good     bool
	}{
		{"name: x", "name: 7\nx-shared: [1]\nkafka:\nstate: {memory: 1.5 GB}", true},
		{"name: x", "name: x\nshuffle: {partitions: '${N}'}\ncommit_interval: ${N}s", true},
		{"name: x", "name: x\nkafka: {tls: yes, brokers: 'a:1', sasl: {mechanism: PLAIN, username: a, password: 1}}", true},
		{"[in, other]", "in", true},
		{"n: int", "n: {type: 'DECIMAL(12, 2)', from: key}", true},
		{"0s", "0", true},
		{"10s", "1mo", true},
		{"10s", "1d12h, global: false", true},
		{"tumbling: 10s", "session: 10s", true},
		{"tumbling: 10s", "count: 5", true},

		{"name: x\n", "", false},
		{"name: x", "name: x\nshuffle: {partitions: 0}", false},
		{"name: x", "name: x\nshuffle: {partitions: many}", false},
		{"name: x", "name: x\nstate: {memory: lots}", false},
		{"name: x", "name: x\nkafka: {create_topics: maybe}", false},
		{"name: x", "name: x\nkafka: {sasl: {mechanism: scram}}", false},
		{"[in, other]", "[]", false},
		{"n: int", "n: integer", false},
		{"0s", "5", false},
		{"0s", "1w", false},
		{"10s", "10sec", false},
		{"10s", "10s, session: 1m", false},
		{"tumbling: 10s", "sliding: {size: 1h}", false},
		{"tumbling: 10s, ", "", false},
		{"- keep", "  keep", false},
		{"topic: out", "topic: out, changelog: upsret", false},
		{"[{topic: out}]", "{topic: out}", false},
	} {
		file := strings.Replace(totals, c.old, c.new, 1)
		_, loadErr := config.Parse("p.yaml", []byte(file))
		if err := validate(file); (err == nil) != c.good || (loadErr == nil) != c.good {
			t.Errorf("%q for %q: the schema says %v, and the loader %v", c.new, c.old, err, loadErr)
		}
	}
}
