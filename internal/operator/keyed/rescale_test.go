package keyed_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mullion/mullion/internal/testutil/operatortest"
	"github.com/mullion/mullion/record"
)

func TestRescaleAgainstRecomputation(t *testing.T) {
	all := subjects()
	for _, input := range []subject{{ttl: 6}, {updating: true}} {
		all[fmt.Sprintf("listagg,updating=%t", input.updating)] = listSubject(input)
	}
	for name, s := range all {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2) {
				random := rand.New(rand.NewPCG(seed, uint64(len(name))))
				m := model{subject: s}
				first, second := m.randomStream(random), m.randomStream(random)
				_, output := operatortest.Rescale{
					Build: s.build, From: 1 + random.IntN(3), To: 1 + random.IntN(4), Seed: seed,
					Key: func(row record.Row) []byte { return record.AppendValue(nil, row[userField]) },
				}.Run(t, first, second)
				want := map[string]int{}
				for _, row := range m.result() {
					want[fmt.Sprint(row)]++
				}
				if got := operatortest.Table(t, output); !maps.Equal(got, want) {
					t.Fatalf("seed %d: the table is %.20v, want %.20v", seed, got, want)
				}
			}
		})
	}
}

// listSubject keeps its rows in views, in their order of arrival.
func listSubject(s subject) subject {
	s.build = aggregateOf(byUser(s.ttl), false, call("listagg", tagField, s.updating))
	s.query = func(rows []record.Row) []record.Row {
		var tags []string
		for _, row := range rows {
			tags = append(tags, row[tagField].Text())
		}
		return []record.Row{{rows[0][userField], record.String(strings.Join(tags, ","))}}
	}
	return s
}

// randomStream draws inputs, and applies them to the model. Some groups are busy, and others expire.
// Many rows tie, and their tags are long enough to move a collection to a view.
func (m *model) randomStream(random *rand.Rand) (inputs []operatortest.Input) {
	for i := range 200 {
		if random.IntN(15) == 0 {
			watermark := m.input.watermark + 1
			m.noteWatermark(watermark)
			inputs = append(inputs, operatortest.Input{Watermark: watermark})
			continue
		}
		user := fmt.Sprint(random.IntN(1 + random.IntN(30)))
		tag := fmt.Sprint(m.input.watermark, i, strings.Repeat("x", 3000))
		c := &record.Change{
			New:     record.Row{record.String(user), record.Int(random.Int64N(3)), record.String(tag)},
			NewTime: m.input.watermark + random.Int64N(3),
		}
		if m.updating && len(m.input.held) > 0 && random.IntN(3) == 0 {
			c.Old = m.input.held[random.IntN(len(m.input.held))].row
			if random.IntN(2) == 0 {
				c.New = nil
			}
		}
		m.noteChange(c.Old, c.New, c.NewTime)
		inputs = append(inputs, operatortest.Input{Change: c})
	}
	return inputs
}
