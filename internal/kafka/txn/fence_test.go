package txn

import "testing"

func TestMemberMovesOnlyWhereItStillOwnsItsTasks(t *testing.T) {
	for name, c := range map[string]struct {
		id         string
		generation int32
		holdsTasks bool
		moves      bool
	}{
		"same rebalance":          {"a", 5, true, true},
		"next rebalance":          {"a", 6, true, true},
		"missed a rebalance":      {"a", 7, true, false},
		"group started afresh":    {"a", 1, true, false},
		"evicted and let back in": {"b", 6, true, false},
		"nothing to lose":         {"b", 9, false, true},
	} {
		m := Member{id: "a", generation: 5}
		err := m.Advance(c.id, c.generation, c.holdsTasks)
		id, generation := m.current()
		if moved := id == c.id && generation == c.generation; moved != c.moves || (err == nil) != c.moves {
			t.Errorf("%s: the member is %s in generation %d, with error %v", name, id, generation, err)
		}
	}
}
