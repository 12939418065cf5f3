package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/record"
)

var everyType = []string{"s string", "n int", "x double", "d decimal(20,4)", "b bool", "at timestamp", "j json", "deep string value.o.s"}

// spell writes a value as any producer might, in random order, spacing and escapes.
func spell(t *rapid.T, value any) string {
	space := func() string { return rapid.SampledFrom([]string{"", "", " ", "\r\n\t"}).Draw(t, "space") }
	switch value := value.(type) {
	case map[string]any:
		var members []string
		for _, key := range rapid.Permutation([]string{"s", "n", "x", "d", "b", "at", "j", "o", "other"}).Draw(t, "order") {
			if member, ok := value[key]; ok {
				members = append(members, spell(t, key)+":"+spell(t, member))
			}
		}
		return space() + "{" + strings.Join(members, ",") + space() + "}"
	case string:
		if rapid.Bool().Draw(t, "escaped") {
			var text strings.Builder
			for _, unit := range utf16.Encode([]rune(value)) {
				fmt.Fprintf(&text, `\u%04X`, unit)
			}
			return space() + `"` + text.String() + `"` + space()
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return space() + string(text) + space()
}

func TestEverySpellingGivesTheSameRow(t *testing.T) {
	source := newSource(t, SourceSpec{Fields: fields(everyType...)})
	d, w := source.NewDecoder(func(string) {}), NewRowWriter(source.Schema())
	rapid.Check(t, func(t *rapid.T) {
		s, deep, n := rapid.String().Draw(t, "s"), rapid.String().Draw(t, "deep"), rapid.Int64().Draw(t, "n")
		x, b := rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "x"), rapid.Bool().Draw(t, "b")
		at := rapid.Int64Range(record.MinTimestamp, record.MaxTimestamp).Draw(t, "at")
		want := record.Row{
			record.String(s), record.Int(n), record.Double(x + 0), record.NewDecimal(n, 4).Value(), // -0 + 0 is 0
			record.Bool(b), record.Timestamp(at), record.JSON("[1,2]"), record.String(deep),
		}
		text := spell(t, map[string]any{
			"s": s, "n": n, "x": x, "d": json.Number(fmt.Sprintf("%de-4", n)), "b": b, "at": at, "j": []int{1, 2},
			"o": map[string]any{"s": deep, "n": s}, "other": map[string]any{"s": n},
		})
		if changes, err := d.Decode(unkeyed(text)); err != nil || !changes[0].New.Equal(want) {
			t.Fatalf("%s gave %v, %v", text, changes, err)
		}

		// What a sink writes, a source reads back.
		want[len(want)-1], text = record.Value{}, string(w.Append(nil, want))
		if changes, err := d.Decode(unkeyed(text)); err != nil || !changes[0].New.Equal(want) {
			t.Fatalf("%s gave %v, %v", text, changes, err)
		}
	})
}

// FuzzDecoder wants any record to give rows of the schema or a short cause, and
// the same from a decoder that has read others before as from a new one.
func FuzzDecoder(f *testing.F) {
	const row = `{"s":"\n","n":"12","x":1e2,"d":"1234","b":true,"at":"2024-01-01 00:00:00","j":[ 1 ],"o":{"s":1},"v":"BAg=","op":"-U"}`
	declared := fields(append(everyType, "v decimal(8,2)", "k int key.n", "whole string key")...)
	specs := []SourceSpec{
		{Fields: declared},
		{Fields: declared, Changelog: Retract, Explode: mustPath("value")},
		{Fields: declared, Changelog: Upsert, PrimaryKey: []int{9}},
		{Fields: declared, Changelog: Debezium},
		{Fields: declared[:9], Changelog: Debezium, PrimaryKey: []int{1, 8}, DecimalText: true},
	}
	var used []*Decoder
	for i, spec := range specs {
		used = append(used, newDecoder(f, spec))
		for _, value := range []string{row, "[" + row + ",null]", event("u", row, row), wrap(rowSchema(decimalColumn(2)), event("d", row, "null")),
			event("c", "null", `{"v":{"scale":1,"value":"AQ=="},"s":"`+placeholder+`"}`)} {
			f.Add(uint8(i), []byte(`{"n":1}`), []byte(value))
			f.Add(uint8(i), []byte(wrap("{}", row)), []byte(value))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, key, value []byte) {
		i, r := int(choice)%len(specs), &kafka.Record{Key: key, Value: value}
		fresh := newDecoder(t, specs[i])
		got := decode(fresh, r)
		fresh.EndOfInput()
		if again := decode(used[i], r); again != got {
			t.Fatalf("a new decoder gives %s\nand a used one %s", got, again)
		}
		if strings.HasPrefix(got, "bad: ") && (len(got) > 2000 || strings.ContainsAny(got, "\r\n") || !utf8.ValidString(got)) {
			t.Fatalf("the cause is not one short line: %q", got)
		}
		changes, _ := fresh.Decode(r)
		for _, c := range changes {
			checkRow(t, fresh.source, c.Old)
			checkRow(t, fresh.source, c.New)
		}
	})
}

func checkRow(t *testing.T, source *Source, row record.Row) {
	t.Helper()
	if row == nil {
		return
	}
	for i, f := range source.Schema() {
		if !f.Type.Admits(row[i]) {
			t.Fatalf("%s is not a %s", row[i], f.Type)
		}
	}
	if text := NewRowWriter(source.Declared()).Append(nil, row); !json.Valid(text) || bytes.ContainsAny(text, "\r\n") {
		t.Fatalf("%q is not one line of JSON", text)
	}
}
