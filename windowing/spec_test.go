package windowing

import (
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/operator"
	"github.com/mullion/mullion/record"
)

func TestProblems(t *testing.T) {
	for _, c := range []struct {
		spec      func() Spec
		key, want string
	}{
		{testConfig{}.spec, "", "needs a trigger"},
		{testConfig{Assigner: "tumbling", Size: 1, IgnoreClose: true}.spec, "trigger", "never fire"},
		{testConfig{Assigner: "count", Size: 1, Step: 1, Every: 1}.spec, "trigger", "its own trigger"},
		{testConfig{Assigner: "count", Size: 1, Step: 1, Evictor: "time"}.spec, "evictor", "its own evictor"},
		{testConfig{Count: 1, Lateness: 1}.spec, "allowed_lateness", "no row is late"},
		{testConfig{Assigner: "session", TTL: 1}.spec, "ttl", "count and global"},
		{testConfig{Assigner: "session", Updating: true, Function: "totals"}.spec, "", "updating input"},
		{testConfig{Assigner: "tumbling", Size: 1, Updating: true, Function: "fold"}.spec, "", "with select"},
		{testConfig{Assigner: "tumbling", Size: 1, Updating: true, Function: "totals", Processing: true}.spec, "time", "use event time"},
		{changed(testConfig{Assigner: "session"}, func(s *Spec) { s.Triggers = []Trigger{closures{}} }), "trigger", "OnMerge"},
		{changed(tumbling10, func(s *Spec) { s.Input = record.Schema{{Name: EndField}} }), "group_by", "its own window_end"},
	} {
		spec := c.spec()
		problems := spec.Problems()
		if len(problems) != 1 || problems[0].Key != c.key || !strings.Contains(problems[0].Message, c.want) {
			t.Errorf("got %q, want %q at %q", problems, c.want, c.key)
		}
		if _, err := NewOperator(spec, operator.Env{}); err == nil {
			t.Errorf("NewOperator accepted a spec that %s", c.want)
		}
	}
}

func TestOutput(t *testing.T) {
	afterWindow := func(s *Spec) { s.Input = append(record.Schema{{Name: EndField}}, testInput...) }
	for _, c := range []struct {
		spec func() Spec
		want string
	}{
		{testConfig{Assigner: "session", Function: "fold"}.spec, "k window_start window_end text"},
		{testConfig{Assigner: "session", Function: "reduce"}.spec, "k n window_start window_end"},
		{testConfig{Function: "fold", NonKeyed: true}.spec, "text"},
		{applying(tumbling10, PassThrough(), testInput), "k window_start window_end n"},
		{changed(tumbling10, afterWindow), "window_end k n window_start"},
	} {
		spec := c.spec()
		if got := strings.Join(spec.Output().Names(), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestParamsRefuseAnUnknownName(t *testing.T) {
	var into struct{ Limit int }
	if err := (Params{"limit": 3}).Decode(&into); err != nil || into.Limit != 3 {
		t.Errorf("got %+v, %v", into, err)
	}
	if err := (Params{"limt": 3}).Decode(&into); err == nil || !strings.Contains(err.Error(), "limt") {
		t.Errorf("got %v", err)
	}
}
