package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFieldTypes(t *testing.T) {
	for written, want := range map[string]string{
		"int32":                            "int32",
		"Array < Decimal(12, 2) >":         "array<decimal(12,2)>",
		"map<date,array<time(us)>>":        "map<date, array<time>> 1µs",
		"row<Id int, `a ``b` row<c json>>": "row<Id int, `a ``b` row<c json>>",
		"array":                            "array must say what it holds, as in array<string>",
		"array<int":                        "this array is not well formed",
		"array<int>>":                      `">" is left over`,
		"array<>":                          `unknown type ""`,
		"map<string>":                      "write it as in map<string, int>",
		"row<int>":                         "a name, a space and a type",
		"row<a int, a int>":                `two fields named "a"`,
		"array<bigint>":                    `unknown type "bigint"; did you mean "int"?`,
		"row<a time, b timestamp(s)>":      "must have the same unit",
		"timestamp(3)":                     "the unit of a timestamp is s, ms, us or ns",
		strings.Repeat("array<", 1000):     "nests deeper than 32 levels",
	} {
		parsed, err := parseFieldType(written)
		if got := valueText(parsed); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %s, %v; want %s", written, got, err, want)
		}
	}
}

func TestATypeThatYAMLCutsAtItsComma(t *testing.T) {
	for _, written := range []string{"map<string, int>", "row<a int, b array<int>, c int>"} {
		_, problems := Parse("p.yaml", []byte("name: p\nsource: {topics: in, fields: {v: "+written+", n: int}}\nsinks: [{topic: out}]"))
		if want := fmt.Sprintf("put it in quotes: %q", written); len(problems) != 1 || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s: %v", written, problems)
		}
	}
}
