package graph

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/pipeline/load"
)

// Each command is the extension of the file that follows it.
func TestDescribe(t *testing.T) {
	datadriven.RunTest(t, "testdata/graphs", func(t *testing.T, d *datadriven.TestData) string {
		p, _, err := load.Plan("p."+d.Cmd, []byte(d.Input), logical.Functions{})
		if err != nil {
			t.Fatal(err)
		}
		g := Describe(manifest.New(p, manifest.Sizes{}))

		listed := map[string]bool{}
		var lines strings.Builder
		for _, n := range g {
			for _, input := range n.Inputs {
				if !listed[input] {
					t.Errorf("%s comes before its input %s", n.ID, input)
				}
			}
			if listed[n.ID] {
				t.Errorf("%s is listed twice", n.ID)
			}
			listed[n.ID] = true
			if err := json.NewEncoder(&lines).Encode(n); err != nil {
				t.Fatal(err)
			}
		}
		if strings.Contains(lines.String(), "secret") {
			t.Errorf("the graph holds an expression:\n%s", &lines)
		}
		if d.HasArg("json") {
			return lines.String()
		}
		return g.String()
	})
}
