package exprlang

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	reference "github.com/expr-lang/expr"
	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

// grammar lists the forms of each type, with <TYPE> for a subexpression. The
// first three need none. It stays where both languages agree: no null, no
// overflow, no division by zero, and ASCII.
var grammar = map[string][]string{
	"int": {
		"i", "j", "3", "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> % (abs(<int>) + 1))", "(-<int>)",
		"(<bool> ? <int> : <int>)", "(<int> ?? <int>)", "max(<int>, <int>)", "min(<int>, <int>, <int>)", "int(<double>)", "int(string(<int>))",
		"len(<string>)", "indexOf(<string>, <string>)", "lastIndexOf(<string>, <string>)", "len(<strings>)", "sum(<ints>)",
		"count(<ints>, # > <int>)", "reduce(<ints>, #acc * 2 - # + #index, <int>)", "bitxor(<int>, <int>)", "bitnand(<int>, <int>)",
		"(findIndex(<ints>, # > <int>) ?? -1)", "(findLast(<ints>, # < <int>) ?? -1)", "<time>.Hour()", "<time>.YearDay()",
	},
	"double": {
		"x", "y", "0.5", "(<double> + <int>)", "(<double> - <double>)", "(<int> * <double>)", "(<int> / (abs(<int>) + 1))",
		"(<double> / (abs(<double>) + 1))", "(<double> ** 2)", "floor(<double>)", "ceil(<double>)", "round(<double>)", "float(<int>)",
		"mean(<int>, <double>)", "median(<int>, <double>, <int>)", "(<time> - <time>).Seconds()",
	},
	"bool": {
		"p", "true", "false", "(<bool> && <bool>)", "(<bool> || <bool>)", "(!<bool>)", "(<bool> == <bool>)", "(<int> < <int>)",
		"(<int> >= <double>)", "(<double> != <double>)", "(<int> <= <int> < <int>)", "(<string> > <string>)", "(<string> == <string>)",
		"(<string> contains <string>)", "(<string> not startsWith <string>)", `(<string> matches "^a.*,")`, "(<int> in <ints>)",
		"(<string> in <strings>)", "any(<ints>, # == <int>)", "all(<ints>, # != <int>)", "none(<strings>, # < <string>)",
		"one(<ints>, # > <int>)", "(<time> < <time>)", "<time>.After(<time>)",
	},
	"string": {
		"s", "u", `"a"`, "(<string> + <string>)", "upper(<string>)", "trim(<string>)", "trimPrefix(<string>, <string>)",
		"replace(<string>, <string>, <string>)", "<string>[<int>:<int>]", "<string>[:<int>]", "string(<int>)", `join(<strings>, "-")`,
		"(if <bool> { <string> } else { <string> })", "fromBase64(toBase64(<string>))", `<time>.In(timezone("America/New_York")).Format("Mon 15:04")`,
	},
	"time": {
		"t", `date("2024-03-10")`, `date("2024-11-03T05:59:59Z")`, `(<time> + duration("90m"))`, `(<time> - duration("1s"))`,
		"<time>.AddDate(0, 1, 3)", `<time>.Truncate(duration("1h"))`,
	},
	"ints": {
		"[i, j]", "(1..4)", "[3, 1, 3]", "[<int>, <int>]", "(<int> % 9..<int> % 9)", "map(<ints>, # * <int>)", "filter(<ints>, # > <int>)",
		"reverse(<ints>)", "sort(<ints>)", `sortBy(<ints>, -#)`, "uniq(<ints>)", "concat(<ints>, <ints>)", "take(<ints>, abs(<int>))",
		"<ints>[<int>:]", "map(<strings>, len(#))",
	},
	"strings": {
		"[s, u]", `["a", ""]`, `split(s, ",")`, "split(<string>, <string>)", "splitAfter(<string>, <string>, <int>)", `sort(<strings>, "desc")`,
	},
}

var placeholder = regexp.MustCompile(`<[a-z]+>`)

func generate(t *rapid.T, kind string, depth int) string {
	forms := grammar[kind]
	if depth == 0 {
		forms = forms[:3]
	}
	// Drawn backwards, as rapid favours the start.
	form := forms[len(forms)-1-rapid.IntRange(0, 1<<20).Draw(t, kind)%len(forms)]
	return placeholder.ReplaceAllStringFunc(form, func(inner string) string { return generate(t, strings.Trim(inner, "<>"), depth-1) })
}

func TestAgreesWithExprsOwnVM(t *testing.T) {
	kinds := rapid.SampledFrom([]string{"int", "double", "bool", "string", "ints", "strings"})
	rapid.Check(t, func(t *rapid.T) {
		var env Env
		var row record.Row
		variables := map[string]any{}
		add := func(name string, theirs any, ours record.Value) {
			variables[name] = theirs
			row = append(row, ours)
			env.Fields = append(env.Fields, record.Field{Name: name, Type: record.Type{Kind: ours.Kind()}})
		}
		for _, names := range []string{"ixs", "jyu"} {
			n := rapid.IntRange(-9, 9).Draw(t, "int")
			f := float64(rapid.IntRange(-40, 40).Draw(t, "quarters")) / 4
			s := rapid.StringMatching(`[ab, ]{0,5}`).Draw(t, "string")
			add(names[:1], n, record.Int(int64(n)))
			add(names[1:2], f, record.Double(f))
			add(names[2:], s, record.String(s))
		}
		p := rapid.Bool().Draw(t, "p")
		seconds := rapid.Int64Range(1.7e9, 1.7e9+1e7).Draw(t, "seconds")
		add("p", p, record.Bool(p))
		add("t", time.Unix(seconds, 0).UTC(), record.Timestamp(seconds*1000))

		for range 40 {
			source := generate(t, kinds.Draw(t, "kind"), 3)
			want, err := reference.Eval(source, variables)
			if err != nil {
				t.Fatalf("%s: expr: %v", source, err)
			}
			e, err := Compile(source, env)
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			got, err := expr.Compile(e.Tree).Eval(row)
			if err != nil || !sameResult(got, want) {
				t.Fatalf("%s = %s, %v; expr gives %v", source, got, err, want)
			}
		}
	})
}

func sameResult(ours record.Value, theirs any) bool {
	switch v := theirs.(type) {
	case int:
		return ours.Equal(record.Int(int64(v)))
	case float64:
		return ours.Kind() == record.KindDouble && math.Abs(ours.Double()-v) <= 1e-12*math.Abs(v)
	}
	if v := reflect.ValueOf(theirs); v.Kind() == reflect.Slice && v.Len() == 0 {
		return ours.Text() == "[]" // theirs may be a nil slice
	}
	encoded, err := json.Marshal(theirs)
	return err == nil && string(encoded) == string(ours.AppendJSON(nil))
}
