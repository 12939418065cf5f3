package aggregates

import (
	"testing"

	"github.com/mullion/mullion/record"
)

func TestAHeldValueOutlivesItsRecord(t *testing.T) {
	var b record.Builder
	var h held
	h.set(b.Array(record.String("kept")))
	b.Reset()
	b.Array(record.String("lost"))
	if got := h.value.String(); got != `["kept"]` {
		t.Errorf("it became %s", got)
	}
}
