package format

import (
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/kafka"
)

func TestWarningsAboutAbsentFields(t *testing.T) {
	const event = `{"schema":null,"payload":{"before":null,"after":{"amount":1},"op":"c","source":{"table":"t"}}}`
	for _, c := range []struct {
		spec        SourceSpec
		value, want string
	}{
		{SourceSpec{Fields: fields("a int", "b int key.id", "c string header.trace")}, `{"a":null}`, ``},
		{SourceSpec{Fields: fields("user_id int")}, `{"userId":1,"ts":2}`, `field user_id is always null: no record so far (1 read) holds value.user_id; the nearest key seen is value.userId`},
		{SourceSpec{Fields: fields("city string")}, `{"address":{"city":"Oslo"}}`, `seen is value.address.city`},
		{SourceSpec{Fields: fields("c string value.adress.cty")}, `{"address":{"city":"Oslo"}}`, `seen is value.address.city`},
		{SourceSpec{Fields: fields("price int")}, `{"amount":1,"a\nb":2}`, `seen are value.amount, value["a\nb"]`},
		{SourceSpec{Fields: fields("t string header.Trace")}, `{}`, `seen is header.trace`},
		{SourceSpec{Fields: fields("k int key.ID")}, `{}`, `seen is key.id`},
		{SourceSpec{Fields: fields("amonut int"), Changelog: Debezium}, event, `seen is value.amount`},
		{SourceSpec{Fields: fields("sku int", "qty int"), Explode: mustPath("value.lines")}, `{"lines":[{"sku":1},{"Qty":1}]}`, `seen is item.Qty`},
		{SourceSpec{Fields: fields("sku int"), Explode: mustPath("value.line")}, `{"lines":[{"sku":1}]}`, `seen is value.lines`},
		{SourceSpec{Fields: fields("sku int"), Explode: mustPath("value.lines")}, `{"lines":[]}`, ``},
		{SourceSpec{Fields: fields("n int")}, `not JSON`, ``},
	} {
		var warnings []string
		d := newSource(t, c.spec).NewDecoder(func(message string) { warnings = append(warnings, message) })
		decode(d, &kafka.Record{Key: []byte(`{"id":1}`), Value: []byte(c.value), Headers: []kafka.Header{{Key: "trace"}}})
		d.EndOfInput()
		d.EndOfInput()
		if got := strings.Join(warnings, "\n"); len(warnings) != min(1, len(c.want)) || !strings.HasSuffix(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", c.value, got, c.want)
		}
	}
}

func TestAFieldThatOnlyABadRecordHoldsIsNotAbsent(t *testing.T) {
	d := newSource(t, SourceSpec{Fields: fields("at timestamp")}).NewDecoder(func(message string) { t.Error(message) })
	decode(d, unkeyed(`{}`))
	decode(d, unkeyed(`{"at":"03/04/2024"}`))
	d.EndOfInput()
}

func TestDecodersShareOneWarning(t *testing.T) {
	var warnings []string
	warn := func(message string) { warnings = append(warnings, message) }
	source := newSource(t, SourceSpec{Fields: fields("rare int", "never int")})
	decoders := []*Decoder{source.NewDecoder(warn), source.NewDecoder(warn)}
	decode(decoders[0], unkeyed(`{"rare":1}`))
	for i := range 3 * sampledRecords {
		if due := i+1 >= sampledRecords; due != (len(warnings) == 1) {
			t.Fatalf("after %d records: %q", i+1, warnings)
		}
		decode(decoders[i%2], unkeyed(`{}`))
	}
	if !strings.HasPrefix(warnings[0], "field never ") || decoders[0].sampling || decoders[1].sampling {
		t.Errorf("%q; still sampling: %t, %t", warnings, decoders[0].sampling, decoders[1].sampling)
	}
}

func TestTheWarningWaitsForEveryTopic(t *testing.T) {
	var warnings []string
	warn := func(message string) { warnings = append(warnings, message) }
	source := newSource(t, SourceSpec{Topics: 2, Fields: fields("refund int", "never int")})
	orders, refunds := source.NewDecoder(warn), source.NewDecoder(warn)
	for range 2 * sampledRecords {
		decode(orders, &kafka.Record{Topic: "orders", Value: []byte(`{}`)})
	}
	if len(warnings) > 0 || orders.sampling {
		t.Fatalf("before any refund: %q; still sampling: %t", warnings, orders.sampling)
	}
	for range sampledRecordsPerTopic {
		decode(refunds, &kafka.Record{Topic: "refunds", Value: []byte(`{"refund":1}`)})
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "field never ") {
		t.Errorf("got %q, want one warning about the field never", warnings)
	}
}
