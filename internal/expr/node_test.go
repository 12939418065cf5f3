package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mullion/mullion/record"
)

var (
	testColumns = []string{"a", "b", "unit price", "null"}
	testA       = Column(0, intType)
	testB       = Column(1, stringType)
)

func testFormat(n *Node) string { return n.Format(func(i int) string { return testColumns[i] }) }

func testInt(n int64) *Node { return Literal(record.Int(n), intType) }

func testCall(name string, args ...*Node) *Node { return testMust(Call(name, args...)) }

func testMust(n *Node, err error) *Node {
	if err != nil {
		panic(err)
	}
	return n
}

// Manifests store these texts, so they may never change.
func TestFormat(t *testing.T) {
	money := record.DecimalType(3, 2)
	inner := testCall("greater", Variable(ElementRole, 1, intType), Variable(IndexRole, 0, intType))
	array := testCall("array", testA)
	for want, n := range map[string]*Node{
		"divide_int(a, 2)":                      testCall("divide_int", testA, testInt(2)),
		"divide_int<int32>(a, -2)":              testMust(CallAs("divide_int", record.IntType(32), testA, testInt(-2))),
		"cast<double>(a)":                       testMust(CallAs("cast", doubleType, testA)),
		"equal(`unit price`, `null`)":           testCall("equal", Column(2, money), Column(3, money)),
		`equal(b, "\u00e9\"")`:                  testCall("equal", testB, Literal(record.String(`é"`), stringType)),
		"or(true, null)":                        testCall("or", Literal(record.Bool(true), boolType), Literal(null, nullType)),
		"<int>null":                             Literal(null, intType),
		`<int8>"2"`:                             Literal(record.Int(2), record.IntType(8)),
		`<double>"2.0"`:                         Literal(record.Double(2), doubleType),
		`<decimal(3,2)>"1.10"`:                  Literal(record.NewDecimal(110, 2).Value(), money),
		`<json array<int>>"[1,2]"`:              testMust(Fold(testCall("int_range", testInt(1), testInt(2)))),
		"array<array<int>>(a)":                  testMust(CallAs("array", record.ArrayOf(intType), testA)),
		`<timestamp>"1970-01-01T00:00:00.001Z"`: Literal(record.Timestamp(1), timestampType),

		"filter(array(a), {any_match(array(a), {greater($1.element, $0.index)})})": testCall("filter", array,
			Lambda(testCall("any_match", array, Lambda(inner)))),
	} {
		if got := testFormat(n); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestRewriting(t *testing.T) {
	positive := testCall("greater", testA, testInt(0))
	named := testCall("is_not_null", testB)
	even := testCall("equal", testCall("modulo_int", testInt(2), testA), testInt(0))
	all := And(nil, named, And(positive, nil, even))

	if got := all.Conjuncts(); !slices.EqualFunc(got, []*Node{named, positive, even}, (*Node).Equal) {
		t.Errorf("%s has %d conjuncts, or has them out of order", testFormat(all), len(got))
	}
	if And(nil) != nil || And(named) != named || named.Equal(positive) {
		t.Error("And or Equal mistakes a single term")
	}
	if got := all.Columns(); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("it reads the columns %v", got)
	}
	if And(named, positive).CanFail() || !all.CanFail() {
		t.Error("only the remainder can fail")
	}

	substituted := positive.Substitute(func(int) *Node { return testCall("text_length", testB) })
	if got := testFormat(substituted); got != "greater(text_length(b), 0)" || substituted.Size() != 4 {
		t.Errorf("got %s, of size %d", got, substituted.Size())
	}
	if got := testFormat(positive); got != "greater(a, 0)" {
		t.Errorf("Substitute changed its receiver to %s", got)
	}
}

// Substitute bypasses the checks of Call, and Compile has no error to return.
func TestSubstitutedBadLiteralFailsOnARow(t *testing.T) {
	n := testCall("matches", testB, testB).Substitute(func(int) *Node { return Literal(record.String("("), stringType) })
	if _, err := Compile(n).Eval(nil); err == nil || !n.CanFail() {
		t.Errorf("%s gives the error %v, and CanFail is %t", testFormat(n), err, n.CanFail())
	}
}

func TestCalls(t *testing.T) {
	int8Type, money := record.IntType(8), record.DecimalType(3, 1)
	quarter := Literal(record.NewDecimal(25, 2).Value(), record.DecimalType(2, 2))
	yes, unknown := Literal(record.Bool(true), boolType), Literal(null, boolType)
	for _, c := range []struct {
		function string
		result   record.Type
		args     []*Node
		want     string
	}{
		{"divide_int", intType, []*Node{testInt(-7), testInt(2)}, "-3"},
		{"divide_int", intType, []*Node{testInt(1), testInt(0)}, "division by zero"},
		{"divide_int", intType, []*Node{testInt(-1 << 63), testInt(-1)}, "integer overflow in -9223372036854775808 / -1"},
		{"modulo_int", intType, []*Node{testInt(1), testInt(0)}, "division by zero"},
		{"add_int", int8Type, []*Node{testInt(126), testInt(1)}, "127"},
		{"add_int", int8Type, []*Node{testInt(127), testInt(1)}, "integer overflow: 128 does not fit int8"},
		{"divide_double", doubleType, []*Node{testInt(1), testInt(0)}, "Infinity"},
		{"divide_double", record.FloatType(32), []*Node{testInt(1), testInt(3)}, "0.3333333432674408"},
		{"add_decimal", money, []*Node{quarter, testInt(1)}, "1.3"},
		{"multiply_decimal", money, []*Node{quarter, testInt(400)}, "decimal overflow in 0.25 * 400: more than 3 digits"},
		{"divide_decimal", money, []*Node{quarter, testInt(0)}, "division by zero"},
		{"case", intType, []*Node{unknown, testInt(1), yes, testInt(2), testInt(3)}, "2"},
		{"coalesce", boolType, []*Node{unknown, unknown, yes}, "true"},

		{"divide", intType, nil, "there is no function divide"},
		{"not", boolType, nil, "the function not does not take 0 arguments"},
		{"add_int", intType, []*Node{testA, testB}, "the function add_int does not take string as argument 2"},
		{"add_int", doubleType, []*Node{testA, testA}, "the function add_int cannot give double"},
		{"less", boolType, []*Node{testA, testB}, "cannot compare int with string"},
		{"coalesce", intType, []*Node{testA, testB}, "the function coalesce is given both int and string"},
		{"cast", boolType, []*Node{testA}, "cannot cast int to bool"},
		{"any_match", boolType, []*Node{Column(0, jsonType), yes}, "the function any_match does not take bool as argument 2"},
	} {
		n, err := CallAs(c.function, c.result, c.args...)
		if err == nil {
			n, err = Fold(n)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = n.Value.String()
		}
		if got != c.want {
			t.Errorf("%s as %s: got %s; want %s", c.function, c.result, got, c.want)
		}
	}
}

// Manifests store the names, so none may leave the library.
func TestStoredNamesAreKept(t *testing.T) {
	for name := range strings.FieldsSeq(storedNames) {
		if _, known := library[name]; !known {
			t.Errorf("the function %s is gone", name)
		}
	}
}

const storedNames = `
abs add_date add_decimal add_double add_int add_millis all_match and any_match array array_concat array_contains
array_distinct array_flatten array_length array_max array_mean array_median array_min array_reverse array_slice
array_sort array_sum array_take bit_and bit_and_not bit_not bit_or bit_xor bytes_length case cast ceil check_zone
check_zone_of coalesce concat_text contains_text count_matches date_of date_trunc day_of decode_utf8 divide_decimal
divide_decimal_or_null divide_double divide_double_or_null divide_int duration_text element_at encode_utf8
ends_with equal filter find_first find_first_index find_last find_last_index floor format_layout format_strftime
from_millis from_text greater greater_or_equal greatest group_by hour_of in in_range indent_json index_of int_range
is_not_null is_null join json_add json_contains json_from_pairs json_get json_keys json_length json_merge
json_object json_slice json_to_pairs json_values kind_name last_index_of least less less_or_equal log2 lookup lower
map_contains map_keys map_size map_value map_values matches mean median minute_of modulo_int modulo_int_or_null
month_of multiply_decimal multiply_double multiply_int negate none_match not not_equal one_match or parse_duration
parse_json parse_layout parse_timestamp power read_json reduce repeat replace round round_double round_to_multiple
row_field second_of shift_left shift_right shift_right_unsigned slice_text sort_by split split_after starts_with
subtract_decimal subtract_double subtract_int subtract_millis subtract_timestamps text_from_base64 text_length
time_of to_base64 to_millis to_seconds to_text transform trim_characters trim_prefix trim_space trim_suffix
truncate_to_multiple upper weekday_of year_day_of year_of
`
