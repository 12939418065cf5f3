package record

import (
	"encoding/json"
	"math"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"
)

func TestTextForms(t *testing.T) {
	for _, c := range []struct {
		value      Value
		text, json string
	}{
		{Value{}, "null", "null"},
		{String("a\"\n\xFFé"), "a\"\n\xFFé", "\"a\\\"\\n\uFFFDé\""},
		{JSON(`{"a": 1}`), `{"a": 1}`, `{"a": 1}`},
		{Int(math.MinInt64), "-9223372036854775808", "-9223372036854775808"},
		{Bool(true), "true", "true"},
		{Double(3), "3.0", "3.0"},
		{Double(1e21), "1e+21", "1e+21"},
		{Double(0.000001), "0.000001", "0.000001"},
		{Double(math.NaN()), "NaN", `"NaN"`},
		{Double(math.Inf(-1)), "-Infinity", `"-Infinity"`},
		{NewDecimal(-5, 3).Value(), "-0.005", "-0.005"},
		{NewDecimal(0, 0).Value(), "0", "0"},
		{Timestamp(-1), "1969-12-31T23:59:59.999Z", `"1969-12-31T23:59:59.999Z"`},
		{Timestamp(MinTimestamp), "0000-01-01T00:00:00.000Z", `"0000-01-01T00:00:00.000Z"`},
		{Timestamp(MaxTimestamp), "9999-12-31T23:59:59.999Z", `"9999-12-31T23:59:59.999Z"`},
	} {
		if text, encoded := c.value.String(), c.value.AppendJSON(nil); text != c.text || string(encoded) != c.json || !json.Valid(encoded) {
			t.Errorf("got %q and %q; want %q and %q", text, encoded, c.text, c.json)
		}
	}
}

func TestTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "double")
		if got, err := strconv.ParseFloat(Double(f).String(), 64); err != nil || got != f {
			t.Fatalf("%v is written as %s", f, Double(f))
		}
		var text string
		if want := rapid.String().Draw(t, "string"); json.Unmarshal(String(want).AppendJSON(nil), &text) != nil || text != want {
			t.Fatalf("%q is written as %s", want, String(want).AppendJSON(nil))
		}
		millis := rapid.Int64Range(MinTimestamp, MaxTimestamp).Draw(t, "millis")
		if got, err := time.Parse(time.RFC3339, Timestamp(millis).String()); err != nil || got.UnixMilli() != millis {
			t.Fatalf("%d is written as %s", millis, Timestamp(millis))
		}
	})
}

func TestAppendJSONDoesNotAllocate(t *testing.T) {
	buffer := make([]byte, 0, 100)
	for _, v := range []Value{String("a\"\x01"), Int(1000), Double(0.5), NewDecimal(-5, 3).Value(), Timestamp(1)} {
		if allocations := testing.AllocsPerRun(10, func() { buffer = v.AppendJSON(buffer[:0]) }); allocations != 0 {
			t.Errorf("%s allocates %v times", v, allocations)
		}
	}
}

func TestCloneOutlivesTheBuffer(t *testing.T) {
	buffer := []byte("lent")
	row := Row{String(unsafe.String(&buffer[0], len(buffer))), String(""), Int(1)}
	clone := row.Clone()
	copy(buffer, "gone")
	row[2] = Int(2)
	if want := (Row{String("lent"), String(""), Int(1)}); !clone.Equal(want) {
		t.Errorf("the clone became %v", clone)
	}
}

func TestAdmits(t *testing.T) {
	money := DecimalType(4, 2)
	for _, c := range []struct {
		value Value
		want  bool
	}{
		{Value{}, true},
		{NewDecimal(-9999, 2).Value(), true},
		{NewDecimal(10000, 2).Value(), false},
		{NewDecimal(1, 1).Value(), false},
		{Int(1), false},
	} {
		if got := money.Admits(c.value); got != c.want {
			t.Errorf("%s admits %s: %v", money, c.value, got)
		}
	}
}
