package exprlang

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr/parser/operator"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// checkPromises checks that a result has the promised type, that only a tree which CanFail fails, and that the canonical text means the same.
func checkPromises(t *testing.T, source string, env Env, row record.Row) (accepted bool) {
	e, err := Compile(source, env)
	if err != nil {
		// These are the words of package expr for a call that this package should not have made.
		if text := err.Error(); strings.Contains(text, "the function ") || strings.Contains(text, "cannot cast") {
			t.Fatalf("%s: %v", source, err)
		}
		return false
	}
	v, err := expr.Compile(e.Tree).Eval(row)
	if !e.Type.Admits(v) || err != nil && !v.IsNull() || v.Kind() == record.KindJSON && !json.Valid([]byte(v.Text())) {
		t.Fatalf("%s of type %s gave the %s %s, with error %v", source, e.Type, v.Kind(), v, err)
	}
	if e.Tree.Type != e.Type || err != nil && !e.Tree.CanFail() {
		t.Fatalf("%s of type %s has a tree of type %s that claims to be safe, with error %v", source, e.Type, e.Tree.Type, err)
	}
	if e.Type == boolType && expr.Compile(e.Tree).Condition(new(int64))(row) != v.Bool() {
		t.Fatalf("%s is %s, but not as a condition", source, v)
	}
	if want, got := describe(source, env, row), describe(e.Text, env, row); got != want {
		t.Fatalf("%s gives %s, but its canonical text %s gives %s", source, want, e.Text, got)
	}
	return true
}

// TestAnyCombination feeds operands of every type to every function and operator, and what is accepted to others again.
func TestAnyCombination(t *testing.T) {
	env, row := sample()
	var forms []string
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		forms = append(forms, name+"(@)", name+"(@, @)", name+"(@, @, @)")
	}
	for _, name := range slices.Sorted(maps.Keys(loops)) {
		forms = append(forms, name+"(@, #)", name+"(@, # > @)", name+"(@, # * @)", name+"(@, @, @)", name+"(@, #acc + #)", name+"(@, #acc * #, @)")
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(timestampMethods)), slices.Sorted(maps.Keys(durationMethods))) {
		forms = append(forms, "(@)."+name+"()", "(@)."+name+"(@)")
	}
	for _, spelling := range slices.Sorted(maps.Keys(operator.Binary)) {
		forms = append(forms, "(@ "+spelling+" @)", "(@ "+spelling+" @)")
	}
	forms = append(forms, "(-@)", "(!@)", "(@ ? @ : @)", "(@)[@]", "(@)[@:@]", "[@, @]", "{a: @, (@): @}", "({a: @, b: @})[@]", "(@ in [@, @])")
	operands := append(env.Fields[:12].Names(), "no_int", "no_string", "no_json", "nil", "0", "2", "0.5", "1e30", `"a"`, `"day"`, `"UTC"`, "[]", "{}",
		"doc.id", "doc.tags", "doc.items", "doc.user.name", "[price, nil]", "[ts]", "[nil]", `duration("1h")`, `[duration("1h")]`, "decimal(0.9, 38, 38)",
		"line", "lines", "labels", "no_labels", "grid", "rates", "tiers", "tiny", "ratio", "blob", "day", "clock", "precise", "prices")
	leaves := len(operands)
	random := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		source := forms[random.IntN(len(forms))]
		for strings.Contains(source, "@") {
			among := []int{leaves, len(operands)}[random.IntN(2)]
			source = strings.Replace(source, "@", operands[random.IntN(among)], 1)
		}
		if checkPromises(t, source, env, row) && len(source) < 80 && !strings.Contains(source, "nil") && !strings.Contains(source, "no_") {
			operands = append(operands, source)
		}
	}
	if len(operands) < 1000 {
		t.Errorf("only %d combinations were accepted", len(operands))
	}
}

func FuzzCompile(f *testing.F) {
	files, _ := filepath.Glob("testdata/eval/*")
	for _, file := range files {
		for line := range strings.Lines(readFile(f, file)) {
			if source, _, ok := strings.Cut(line, "  →"); ok {
				f.Add(source)
			}
		}
	}
	env, row := sample()
	f.Fuzz(func(t *testing.T, source string) { checkPromises(t, source, env, row) })
}

func TestConditionsOnFields(t *testing.T) {
	env, row := sample()
	var tests []string
	for name := range comparisons {
		for _, operands := range []string{"n @ 6", "n @ 7", "n @ 8", "no_int @ 0", `s @ "a,b,c"`, `s @ "b"`, `no_string @ ""`, `ts @ date("2024-01-01")`} {
			tests = append(tests, strings.Replace(operands, "@", name, 1))
		}
	}
	for _, a := range tests {
		for _, b := range tests {
			for _, source := range []string{a, a + " && " + b, a + " || " + b, "!(" + a + ") || " + b} {
				if !checkPromises(t, source, env, row) {
					t.Fatalf("%s was refused", source)
				}
			}
		}
	}
}

// Etc/UTC takes the calendar's path.
func TestTruncationInUTC(t *testing.T) {
	env := Env{Fields: record.Schema{{Name: "ts", Type: timestampType}}}
	random := rand.New(rand.NewPCG(1, 2))
	for _, unit := range []string{"second", "minute", "hour", "day"} {
		quick, general := mustCompile(t, `date_trunc("`+unit+`", ts)`, env), mustCompile(t, `date_trunc("`+unit+`", ts, "Etc/UTC")`, env)
		times := []int64{record.MinTimestamp, -86_400_000, -1, 0, record.MaxTimestamp}
		for range 500 {
			times = append(times, record.MinTimestamp+random.Int64N(record.MaxTimestamp-record.MinTimestamp))
		}
		for _, millis := range times {
			row := record.Row{record.Timestamp(millis)}
			got, _ := expr.Compile(quick.Tree).Eval(row)
			if want, _ := expr.Compile(general.Tree).Eval(row); got.IsNull() || !got.Equal(want) {
				t.Fatalf("the %s of %s is %s, not %s", unit, row[0], want, got)
			}
		}
	}
}
