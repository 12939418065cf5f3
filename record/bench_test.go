package record

import "testing"

var bid = Row{Int(1_000_123), Int(2045), Double(99.5), String("channel-12"), Timestamp(1_700_000_000_000)}

func BenchmarkAppendRow(b *testing.B) {
	var stored []byte
	b.ReportAllocs()
	for b.Loop() {
		stored = AppendRow(stored[:0], bid)
	}
}

func BenchmarkReadRow(b *testing.B) {
	stored := AppendRow(nil, bid)
	var row Row
	b.ReportAllocs()
	for b.Loop() {
		r := NewReader(stored)
		row = r.Row(row[:0], len(bid))
	}
}
