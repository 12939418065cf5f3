package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/format/document"
)

// parsed is a tree of nodes with its parser.
type parsed struct {
	parser Parser
	root   document.Node
}

func (p *parsed) parse(text string) error { return p.parser.Parse(text, &p.root, document.MaxDepth) }

// FuzzParse holds the parser to encoding/json, in what it accepts and in what it finds.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":"\u00e9"},"c":[1.5e3,true]}`, `{"a":{"b":1},"a":{"c":2}} `, `{"c":-0}x`, `{"\u0063":nul}`, `[{}]`} {
		f.Add([]byte(seed))
	}
	var doc parsed
	b, c := doc.root.Want("a", "b"), doc.root.Want("c")
	f.Fuzz(func(t *testing.T, text []byte) {
		err := doc.parse(string(text))
		text = bytes.TrimPrefix(text, []byte(ByteOrderMark))
		if valid := json.Valid(text) && utf8.Valid(text); valid != (err == nil) && !errors.Is(err, document.ErrTooDeep) {
			t.Fatalf("encoding/json says %t, but the error is %v", valid, err)
		}
		var outer, inner map[string]json.RawMessage
		if err != nil || json.Unmarshal(text, &outer) != nil {
			return
		}
		_ = json.Unmarshal(outer["a"], &inner)
		if b.Raw != string(inner["b"]) || c.Raw != string(outer["c"]) {
			t.Fatalf("got %q and %q, want %q and %q", b.Raw, c.Raw, inner["b"], outer["c"])
		}
	})
}

// A parser that has read other texts compares keys with theirs, and must find what a new one does.
func TestPrefixesChangeNothing(t *testing.T) {
	keys := []string{"a", "b", "c", `\u0063`, "é", "\xC3", "ts", "long_key_one_of_two", "long_key_two_of_two", strings.Repeat("k", 60)}
	scalars := []string{"0", "12", "123456789", "1.5", "1e3", "-1", `""`, `"plain and long"`, `"\n"`, `"é"`, "\"\xFF\"", "null", "[1,{}]", "1.", "01"}
	var object func(t *rapid.T, depth int) string
	object = func(t *rapid.T, depth int) string {
		var members []string
		for range rapid.IntRange(0, 4).Draw(t, "members") {
			value := rapid.SampledFrom(scalars).Draw(t, "value")
			if depth > 0 && rapid.Bool().Draw(t, "nests") {
				value = object(t, depth-1)
			}
			members = append(members, `"`+rapid.SampledFrom(keys).Draw(t, "key")+rapid.SampledFrom([]string{`":`, `": `}).Draw(t, "colon")+value)
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	found := func(doc *parsed, text string) string {
		nodes := []*document.Node{doc.root.Want("a", "b"), doc.root.Want("a"), doc.root.Want("c"), doc.root.Want("long_key_one_of_two")}
		if err := doc.parse(text); err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%q %q %q %q", nodes[0].Raw, nodes[1].Raw, nodes[2].Raw, nodes[3].Raw)
	}
	rapid.Check(t, func(t *rapid.T) {
		var used parsed
		text := object(t, 2)
		for at := range len(text) {
			for _, other := range []string{text[:at], text[:at] + " " + text[at:], text[:at] + "c" + text[at+1:], text[:at] + text[at+1:], text} {
				found(&used, text)
				if got, want := found(&used, other), found(new(parsed), other); got != want {
					t.Fatalf("%s after %s gave %s, not %s", other, text, got, want)
				}
			}
		}
	})
}

func TestDigitsAreReadAsStrconvReadsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.StringMatching(`[0-9]{1,18}`).Draw(t, "digits"))
		if rapid.Bool().Draw(t, "spoiled") {
			text[rapid.IntRange(0, len(text)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		}
		want, err := strconv.ParseUint(string(text), 10, 64)
		if got, ok := ParseDigits(string(text)); ok != (err == nil) || ok && uint64(got) != want {
			t.Fatalf("%q gave %d, %t", text, got, ok)
		}
	})
}
