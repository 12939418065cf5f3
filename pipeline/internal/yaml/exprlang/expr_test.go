package exprlang

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/parser/operator"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/record"
)

func mustCompile(tb testing.TB, source string, env Env) *Expr {
	tb.Helper()
	e, err := Compile(source, env)
	if err != nil {
		tb.Fatalf("%s: %v", source, err)
	}
	return e
}

// TestEverythingOfExprIsCovered fails when a new version of expr brings a
// function or an operator, and when one has no example or no documentation.
func TestEverythingOfExprIsCovered(t *testing.T) {
	var working strings.Builder
	for _, file := range []string{"nulls", "numbers", "strings", "time", "json", "declared"} {
		for line := range strings.Lines(readFile(t, "testdata/eval/"+file)) {
			if source, result, ok := strings.Cut(line, "→"); ok && !strings.Contains(result, "refused at") && !strings.Contains(result, "fails:") {
				working.WriteString(" " + source)
			}
		}
	}
	manual := readFile(t, "../../../../docs/expressions.md")
	for _, name := range slices.Concat(builtin.Names, slices.Collect(maps.Keys(functions)), slices.Collect(maps.Keys(timestampMethods)), slices.Collect(maps.Keys(durationMethods))) {
		call := regexp.MustCompile(`\b` + name + `\(`)
		if !call.MatchString(manual) {
			t.Errorf("the manual lacks %s", name)
		}
		if reason := refused[name]; reason != "" {
			if _, err := Compile(name+"()", Env{}); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s is refused with %v", name, err)
			}
		} else if !call.MatchString(working.String()) {
			t.Errorf("%s has no working example in testdata", name)
		}
	}
	for spelling := range operator.Binary {
		if !strings.Contains(working.String(), " "+spelling+" ") && spelling != ".." {
			t.Errorf("the operator %s has no working example in testdata", spelling)
		}
	}
}

func readFile(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func TestSelect(t *testing.T) {
	input, _ := sample()
	for source, want := range map[string]string{
		"count()":                                "count(); int 10",
		"COUNT( * )":                             "count(); int 10",
		"Sum(n*2) / count(x)":                    "sum(n * 2); count(x); double 1.0",
		"max(min(n), MAX(n), 11)":                "min(n); max(n); int 11",
		"sum(max(n, 0))":                         "sum(max(n, 0)); int 10",
		"sum(sum(doc.items, .qty))":              "sum(sum(doc.items, #.qty)); int 10",
		"max(max(doc.tags))":                     "max(max(doc.tags)); int 10",
		"let k = 2; sum(n * k)":                  "sum(let k = 2; n * k); int 10",
		"any([9, 10], # == count())":             "count(); bool true",
		`name + "count(*)" + string(sum(count))`: `sum(count); string "gcount(*)10"`,
		"percentile(x, 3 / 4)":                   "percentile(x, =0.75); int 10",
		"window_closed()":                        "refused at 0: not in a window",
		"sum(avg(n))":                            "refused at 4: the aggregate function avg cannot be nested in sum; aggregate the results again in a later step",
		"max(sum(n))":                            "refused at 4: the aggregate function sum cannot be nested in max; aggregate the results again in a later step",
		"1 + n":                                  `refused at 4: "n" is not in group_by, so a group has many; add it there, or aggregate it, as in last_value(n)`,
		"last_valeu(n)":                          `refused at 0: unknown function "last_valeu"; did you mean "last_value"?`,
		"sum(prize)":                             `refused at 4: unknown field "prize"; did you mean "price"?`,
		"map([1], sum(#))":                       "refused at 13: an aggregate function cannot read the # of a predicate around it",
	} {
		var calls strings.Builder
		call := func(name string, args []*Expr) (int, record.Type, error) {
			if name == "window_closed" {
				return 0, nilType, errors.New("not in a window")
			}
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.Text
				if v, ok := arg.Constant(); ok {
					texts[i] = "=" + v.String()
				}
			}
			fmt.Fprintf(&calls, "%s(%s); ", name, strings.Join(texts, ", "))
			return 1, intType, nil
		}
		env := Env{Fields: record.Schema{{Name: "name", Type: stringType}}, Aggregates: aggregateNames, Select: &Select{Input: input.Fields, Call: call}}
		result := describe(source, env, record.Row{record.String("g"), record.Int(10)})
		if got := calls.String() + result; got != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestAcc(t *testing.T) {
	env := Env{Fields: record.Schema{{Name: "n", Type: intType}}, Acc: record.Schema{{Name: "n", Type: intType}, {Name: "total", Type: intType}}}
	for source, want := range map[string]string{
		"acc.n * 10 + acc.total - n": "int 22",
		"acc.totl":                   `refused at 4: unknown field of acc "totl"; did you mean "total"?`,
		"total":                      `refused at 0: unknown field "total"; did you mean "acc.total"?`,
		"acc":                        "refused at 0: acc needs the name of a field: acc.NAME",
	} {
		if got := describe(source, env, record.Row{record.Int(1), record.Int(2), record.Int(3)}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestAs(t *testing.T) {
	env, row := sample()
	money := record.DecimalType(4, 1)
	for _, c := range []struct {
		source string
		as     record.Type
		want   string
	}{
		{"nil", money, "null"},
		{"n", doubleType, "7.0"},
		{"n", money, "7.0"},
		{"price", money, "20.0"},
		{"price", doubleType, "19.99"},
		{"0.25", money, "0.3"},
		{"ts - ts", doubleType, "0.0"},
		{"doc.user.vip", boolType, "true"},
		{"price * 100", money, `"1999.00" does not fit decimal(4,1)`},
		{"x", money, `"x": expected decimal(4,1), not double; convert with decimal(x, 4, 1)`},
		{"price", intType, `"price": expected int, not decimal(10,2); convert with int(x)`},
		{"n", boolType, `"n": expected bool, not int`},
		{"tiny + 0", record.IntType(8), "127"},
		{"tiny + 1", record.IntType(8), `"128" does not fit int8`},
		{"prices", jsonType, "[19.99,null,0.10]"},
		{"line", jsonType, `{"sku":"a","qty":2,"price":1.50}`},
		{"[n, nil]", record.ArrayOf(money), "[7.0,null]"},
		{"[s]", record.ArrayOf(intType), `"[s]": the elements: expected int, not string; convert with int(x)`},
	} {
		var v record.Value
		e, err := mustCompile(t, c.source, env).As(c.as)
		if err == nil {
			v, err = expr.Compile(e.Tree).Eval(row)
		}
		got := v.String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want || !c.as.Admits(v) || e != nil && e.Type != c.as {
			t.Errorf("%s as %s: got %s; want %s", c.source, c.as, got, c.want)
		}
	}
}

func TestWhatAnExpressionReads(t *testing.T) {
	env, _ := sample()
	for source, want := range map[string]string{
		"(x)":               "[3] field 3",
		`$env["x"]`:         "[3] field 3",
		"x + n * n":         "[0 3]",
		"any([1], # > n)":   "[0]",
		`"a" + string(1.5)`: "[] constant a1.5",
	} {
		e := mustCompile(t, source, env)
		got := fmt.Sprint(e.Fields)
		if index, ok := e.Field(); ok {
			got += fmt.Sprint(" field ", index)
		}
		if v, ok := e.Constant(); ok {
			got += fmt.Sprint(" constant ", v)
		}
		if got != want {
			t.Errorf("%s: got %s; want %s", source, got, want)
		}
	}
}

// Stored fingerprints hold these texts, so they may never change.
func TestText(t *testing.T) {
	env, _ := sample()
	for source, want := range map[string]string{
		"(n+ 1_0)*x // why":                   "(n + 10) * x",
		"n + (10 * x)":                        "n + (10 * x)",
		"price*1.10":                          "price * 1.10",
		"not yes and s not in ['é', `\"`]":    `(!yes) && (!(s in ["\u00e9", "\""]))`,
		"if yes { n ^ 2 } else { -n }":        "yes ? (n ** 2) : (-n)",
		"doc?.['a'][ 'b c' ][:1] | any({.x})": `any(doc.a["b c"][:1], #.x)`,
		"let a=ts.Hour();{k:a}":               `let a = ts.Hour(); ({("k"): a})`,
	} {
		if got := mustCompile(t, source, env).Text; got != want {
			t.Errorf("%s: got %s; want %s", source, got, want)
		}
	}
}

func TestTree(t *testing.T) {
	env, _ := sample()
	for source, want := range map[string]string{
		"n / 2":                     "divide_double_or_null(n, 2)",
		"n > 1 + 2 && s != nil":     "and(greater(n, 3), is_not_null(s))",
		"price * (1 + 0.19)":        `multiply_decimal(price, <decimal(4,2)>"1.19")`,
		"x * (1 + 0.5)":             `multiply_double(x, <double>"1.5")`,
		"let m = n % 2; m + m":      "add_int(modulo_int_or_null(n, 2), modulo_int_or_null(n, 2))",
		"ts.In(tz).Hour()":          "hour_of(check_zone_of(ts, tz), tz)",
		"any(lines, .qty > #index)": `any_match(lines, {greater(row_field($0.element, "qty"), $0.index)})`,
	} {
		if got := mustCompile(t, source, env).Tree.Format(func(i int) string { return env.Fields[i].Name }); got != want {
			t.Errorf("%s: got %s; want %s", source, got, want)
		}
	}
}

// An array that one step stores as json must give the next step the elements that went in.
func TestElementsSurviveAStep(t *testing.T) {
	env, row := sample()
	elements := append(env.Fields.Names(), `float("NaN")`, `float("-Inf")`, "1e300 * x", "-big - 1", `"\u0000\"\\"`, `"null"`,
		"decimal(0.9, 38, 38)", "from_millis(-62167219200000)", "[[price], nil]", "[lines]", `to_date("0001-02-03")`)
	for _, source := range elements {
		if source == "matches" {
			continue // an operator's name
		}
		element := mustCompile(t, source, env)
		want, _ := expr.Compile(element.Tree).Eval(row)
		array := mustCompile(t, "[nil, "+source+"]", env)
		stored, err := expr.Compile(array.Tree).Eval(row)
		if err != nil || stored.Kind() != record.KindJSON {
			t.Fatalf("the array of %s is the %s %s, with error %v", source, stored.Kind(), stored, err)
		}
		next := Env{Fields: record.Schema{{Name: "a", Type: array.Type}}}
		for _, read := range []string{"a[1]", "first(reverse(a))", "find(a, # != nil)"} {
			e := mustCompile(t, read, next)
			if got, err := expr.Compile(e.Tree).Eval(record.Row{stored}); err != nil || e.Type != element.Type || !got.Equal(want) {
				t.Errorf("%s of %s is the %s %s, with error %v; want the %s %s", read, stored, e.Type, got, err, element.Type, want)
			}
		}
	}
}

func TestLenientCountsFailures(t *testing.T) {
	env, row := sample()
	var failures int64
	for _, source := range []string{"big + 1", "n / zero", "no_int"} {
		if v := expr.Compile(mustCompile(t, source, env).Tree).Lenient(&failures)(row); !v.IsNull() {
			t.Errorf("%s = %s", source, v)
		}
	}
	if failures != 1 {
		t.Errorf("counted %d failures; want only the overflow", failures)
	}
}

func TestLimits(t *testing.T) {
	env, row := sample()
	for _, c := range []struct{ source, want string }{
		{"n in [" + strings.Repeat("123456,", 20_000) + "7]", "bool true"},
		{strings.Repeat("n == 0 || ", 900) + "yes", "bool true"},
		{strings.Repeat(" ", maxSource) + "1", "longer than 256 KiB"},
		{strings.Repeat("n + ", maxDepth) + "1", "nests deeper than 1000"},
		{strings.Repeat("(", 100_000) + "1", "nesting depth"},
		{"let a = n; " + strings.Repeat("let a = a + a; ", 60) + "a", "more than 50000 parts"},
		{strings.Repeat("(", 60) + "yes" + strings.Repeat(" ?: yes)", 60), "more than 50000 parts"},
		{strings.Repeat("(", 60) + "yes" + strings.Repeat(" in [!yes, yes])", 60), "bool true"},
		{strings.Repeat("reduce([", 60) + "n" + strings.Repeat("], #)", 60), "int 7"},
		{"[" + strings.Repeat(`len(repeat("12345678", 999999)),`, 100) + "]", "more than 50000 parts"},
		{`len(repeat("ab", 4194304))`, "int 8388608"},
		{"repeat(s, big)", "longer than 8 MiB"},
		{`let a = repeat(s, 900000); a + a`, "longer than 8 MiB"},
		{`replace(repeat(s, 10000), "", repeat(s, 10000))`, "longer than 8 MiB"},
		{`join(map(1..10000, s), repeat(s, 10000))`, "longer than 8 MiB"},
		{`map(1..10000, repeat(s, 10000))`, "longer than 8 MiB"},
		{`split(repeat(s, 300000), "")`, "more than 1000000 elements"},
		{"toJSON(fromJSON(repeat(`[`, 9000) + repeat(`]`, 9000)))", "longer than 8 MiB"},
		{strings.Repeat("ts.In(", 40) + "tz" + strings.Repeat(").Format(tz)", 40), "more than 50000 parts"},
		{"len(" + strings.Repeat("[", 100) + "n" + strings.Repeat("]", 100) + ")", "int 1"},
		{"-big..big", "more than 1000000 elements"},
		{"n in -big..big", "bool true"},
		{"all(1..1000, all(1..1000, # in flatten(1..1000)))", "more than 10000000 steps"},
		{`all(1..1000, repeat("12345678", 999999) != s)`, "more than 10000000 steps"},
	} {
		if got := describe(c.source, env, row); !strings.Contains(got, c.want) {
			t.Errorf("%.60s: got %.200s; want %s", c.source, got, c.want)
		}
	}
}

var hotExpressions = []string{
	"n > 0",
	`n > 0 && x < 10 && s != "paid"`,
	"price >= 100 || price < 0.5",
	"(n * 3 + 1) % 5 / x",
	"price * 1.19 - fee",
	"round(price / n, 2)",
	`s in ["a", "b"] || n in [1, zero] || n in 1..5`,
	`(no_string ?? s) startsWith "a" ? max(n, 3) : abs(n)`,
	`ts - duration("1h") > date("2024-01-01")`,
	`date_trunc("day", ts, "Europe/Berlin")`,
	`line.qty * line.price + rates["DE"] > tiny && grid[0][1] == 2`,
}

func TestHotExpressionsDoNotAllocate(t *testing.T) {
	env, row := sample()
	for _, source := range hotExpressions {
		e := mustCompile(t, source, env)
		eval := expr.Compile(e.Tree).Eval
		if allocations := testing.AllocsPerRun(10, func() { _, _ = eval(row) }); allocations != 0 {
			t.Errorf("%s allocates %v times", source, allocations)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	env, row := sample()
	colder := []string{`split(s, ",")[1]`, `trim(s)`, `round(x, 2)`, `format_time(ts, "%F %T")`, `doc.user.vip`, `sum(doc.items, .price * .qty)`}
	for _, source := range slices.Concat(hotExpressions, colder) {
		b.Run(source, func(b *testing.B) {
			program := expr.Compile(mustCompile(b, source, env).Tree)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Eval(row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
