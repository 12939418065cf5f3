package avro

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	library "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/format/document"
	"github.com/mullion/mullion/internal/testutil/formattest"
	"github.com/mullion/mullion/record"
)

// datum encodes words: a number is a long, "text" a string, and 0x… bytes as they are.
func datum(line string) (data []byte) {
	for word := range strings.FieldsSeq(line) {
		var n int64
		if digits, ok := strings.CutPrefix(word, "0x"); ok {
			raw, _ := hex.DecodeString(digits)
			data = append(data, raw...)
		} else if _, err := fmt.Sscan(word, &n); err == nil {
			data = binary.AppendVarint(data, n)
		} else {
			data = appendString(data, strings.Trim(word, `"`))
		}
	}
	return data
}

func view(s *Schema, data []byte) string {
	var v document.Tree
	if err := s.Read(&v, data); err != nil {
		return "the value " + err.Error()
	}
	return string(v.Root().AppendJSON(nil))
}

// parseCase takes schemas, of which all but the last are references, each followed by a line "--".
func parseCase(input string) (schema *Schema, lines []string, err error) {
	parts := strings.Split(input+"\n", "\n--\n")
	texts := parts[:len(parts)-1]
	schema, err = Parse(texts[len(texts)-1], texts[:len(texts)-1]...)
	return schema, strings.Split(strings.TrimSpace(parts[len(parts)-1]), "\n"), err
}

func TestRead(t *testing.T) {
	datadriven.RunTest(t, "testdata/read", func(_ *testing.T, d *datadriven.TestData) string {
		schema, lines, err := parseCase(d.Input)
		if err != nil {
			return "the schema: " + err.Error()
		}
		for i, line := range lines {
			lines[i] = view(schema, datum(line))
		}
		return strings.Join(lines, "\n")
	})
}

func TestDepthIsThatOfJSON(t *testing.T) {
	list, err := Parse(`{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for depth, want := range map[int]string{format.MaxDepth: `{"next":{`, format.MaxDepth + 1: "the value nests deeper", 1e6: "the value nests deeper"} {
		if got := view(list, datum(strings.Repeat("1 ", depth-1)+"0")); !strings.HasPrefix(got, want) {
			t.Errorf("%d levels: %.80s", depth, got)
		}
	}
	if _, err := Parse(strings.Repeat(`{"type":"array","items":`, 600) + `"int"` + strings.Repeat("}", 600)); err == nil {
		t.Error("a schema of 600 levels was taken")
	}
}

// fromLibrary turns what the library decodes into a value.
func fromLibrary(t *rapid.T, decoded any, typ record.Type) record.Value {
	switch decoded := decoded.(type) {
	case nil:
		return record.Value{}
	case time.Time:
		if typ.Kind == record.KindDate {
			return record.Date(decoded.UnixMilli() / record.MillisPerDay)
		}
		return typ.Timestamp(decoded.UnixMilli(), decoded.Nanosecond()%1e6)
	case time.Duration:
		return record.Time(decoded.Milliseconds())
	case []byte:
		return record.Bytes(decoded)
	case float64:
		return record.Double(decoded)
	case float32:
		return record.Double(float64(decoded))
	case *big.Rat:
		return fromLibrary(t, decoded.FloatString(typ.Scale), typ)
	case []any:
		var elems []record.Value
		for _, elem := range decoded {
			elems = append(elems, fromLibrary(t, elem, typ.Elem()))
		}
		return record.Array(elems...)
	case map[string]any:
		var fields []record.Value
		for _, f := range typ.Fields() {
			fields = append(fields, fromLibrary(t, decoded[f.Name], f.Type))
		}
		if typ.Kind == record.KindRow {
			return record.NestedRow(fields...)
		}
		var entries []record.Entry
		for key, value := range decoded {
			entries = append(entries, record.Entry{Key: fromLibrary(t, key, typ.Key()), Value: fromLibrary(t, value, typ.Elem())})
		}
		return record.Map(entries...)
	}
	v, err := format.ParseValue(fmt.Sprint(decoded), typ)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAnotherImplementationReadsWhatIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, row := formattest.Row(t)
		if (format.Subject{Format: format.Avro, Shape: shape}).Check() != nil {
			t.Skip("a timestamp has too many digits")
		}
		w := NewWriter("shop", "Value", shape)
		var got map[string]any
		if rest, err := library.MustParse(w.Schema()).Decode(w.AppendRow(nil, record.Insert, row), &got); err != nil || len(rest) > 0 {
			t.Fatalf("%v, with %d bytes left", err, len(rest))
		}
		for i, f := range shape.Fields {
			if read := fromLibrary(t, got[f.Name], f.Type); !read.Equal(row[i]) {
				t.Fatalf("%s %s: wrote %s, and it read %s", f.Name, f.Type, row[i], read)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	schema, err := Parse(`{"type":"record","name":"Bid","fields":[{"name":"auction","type":"long"},{"name":"bidder","type":"long"},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","scale":2}},{"name":"channel","type":"string"},
		{"name":"url","type":["null","string"]},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`)
	if err != nil {
		b.Fatal(err)
	}
	formattest.Benchmark(b, schema.Read, datum(`1000042 2001 2 0x32c3 "Google" 1 "https://example.com/item.htm?query=1" 1704067200123`))
}

func TestRowsComeBack(t *testing.T) {
	formattest.RoundTrip(t, format.Avro, nil, func(shape format.Shape) (format.BinaryWriter, formattest.Read, error) {
		w := NewWriter("shop", "Value", shape)
		_, invalid := library.Parse(w.Schema())
		schema, err := Parse(w.Schema())
		return w, schema.Read, errors.Join(err, invalid)
	})
}

func TestDecimalsTakeTheFewestBytes(t *testing.T) {
	for unscaled, want := range map[int64]string{0: "0200", -1: "02ff", 127: "027f", 128: "040080", -128: "0280", -129: "04ff7f"} {
		if got := hex.EncodeToString(appendDecimal(nil, record.NewDecimal(unscaled, 2))); got != want {
			t.Errorf("%d is %s, want %s", unscaled, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	cases, err := os.ReadFile("testdata/read")
	if err != nil {
		f.Fatal(err)
	}
	for _, text := range strings.Split(string(cases), "\nread\n")[1:] {
		input, _, _ := strings.Cut(text, "\n----")
		if schema, lines, _ := strings.Cut(input, "\n--\n"); !strings.Contains(schema, `"items":"null"`) { // too slow to mutate
			first, _, _ := strings.Cut(lines, "\n")
			f.Add(schema, datum(first))
		}
	}
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		schema, err := Parse(text)
		if err != nil {
			return
		}
		var v document.Tree
		if schema.Read(&v, data) != nil {
			return
		}
		if !json.Valid(v.Root().AppendJSON(nil)) {
			t.Fatalf("not JSON: %.300s", v.Root().AppendJSON(nil))
		}
		if len(v.Root().AppendJSON(nil)) > 6*(document.MaxJSONBytes+len(text)+len(data))+64*document.MaxValues {
			t.Fatalf("%d bytes became %d", len(data), len(v.Root().AppendJSON(nil)))
		}
	})
}
