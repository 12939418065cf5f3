package integration

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// twoShops has a union of two sources, a shuffle with a sender in each, and a branch with a window of its own.
const twoShops = `
sources:
  web:
    topics: [$NAME-in]
    fields: {user: string, n: int, ts: timestamp}
    time: {field: ts, out_of_order: 0s, idle_after: 24h}
  shops:
    topics: [$NAME-shops]
    fields: {user: string, n: int, ts: timestamp}
    time: {field: ts, out_of_order: 2s, idle_after: 24h}
steps:
  - {id: paid, from: [web, shops], filter: n > 0 && user != "a secret"}
  - window: {id: totals, group_by: [user], tumbling: 10s, select: {total: sum(n)}}
  - window: {id: visits, from: web, tumbling: 10s, select: {visits: count()}}
sinks:
  - {topic: $NAME-audit, from: paid}
  - {topic: $NAME-totals, from: totals}
  - {topic: $NAME-visits, from: visits}
`

func setUpTwoShops(t *testing.T, settings string) *rig.Pipeline {
	p := setUp(t, 1, twoShops+settings)
	p.CreateTopic("shops", 1)
	p.Send("in", 0, event("ann", 1, 1), event("ann", 0, 2), event("bob", 2, 25))
	p.Send("shops", 0, event("ann", 4, 3), "not JSON", event("bob", 8, 14))
	return p
}

func TestStatusShowsTheGraph(t *testing.T) {
	p := setUpTwoShops(t, "")
	p.Instance().RunToEnd()
	p.Command("status").Expect(0, `
Stage 0:
  source web <- topic $NAME-in
  source shops <- topic $NAME-shops
  union#1 <- web, shops
  filter paid <- union#1
  sink $NAME-audit <- paid
Stage 1:
  shuffle $NAME-shuffle-1 <- paid
  window totals <- $NAME-shuffle-1
  sink $NAME-totals <- totals
Stage 2:
  shuffle $NAME-shuffle-2 <- web
  window visits <- $NAME-shuffle-2
  sink $NAME-visits <- visits

STAGE +TOPIC +PARTITION +OWNER +OFFSET +LAG +WATERMARK
0 +$NAME-in `, "held back by $NAME-shops partition 0")

	type node struct {
		ID, Kind string
		Inputs   []string
	}
	var s struct{ Graph []node }
	rig.Must(t, json.Unmarshal([]byte(p.Command("status", "--json").Expect(0).Stdout), &s))
	union := slices.IndexFunc(s.Graph, func(n node) bool { return n.Kind == "union" })
	if len(s.Graph) != 11 || union < 0 || !slices.Equal(s.Graph[union].Inputs, []string{s.Graph[0].ID, s.Graph[1].ID}) {
		t.Errorf("the graph is %+v", s.Graph)
	}
}
