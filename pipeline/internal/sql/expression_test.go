package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/mullion/mullion/internal/expr"
	"github.com/mullion/mullion/internal/plan/logical"
	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
	"github.com/mullion/mullion/record"
)

// TestExpressions has these commands:
//
//	row      gives a row of columns, as the items of a SELECT
//	flink    prints the type and the value of each line over that row, which are those of Apache Flink 2.2.1
//	mullion  is the same for where Mullion differs on purpose
func TestExpressions(t *testing.T) {
	datadriven.Walk(t, "testdata/expressions", func(t *testing.T, path string) {
		var from relation
		var row record.Row
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				line = strings.TrimSpace(line)
				a := &analyser{pipeline: &logical.Pipeline{}}
				c := bindItem(a, from, line)
				switch {
				case len(a.errors) > 0:
					fmt.Fprintf(&out, "%s => refused: %s\n", line, a.errors[0].Message)
				case d.Cmd == "row":
					constant, _ := c.node.Constant()
					c.value = columnAt(len(row), c.typ)
					row = append(row, constant)
					from.columns = append(from.columns, c)
				default:
					fmt.Fprintf(&out, "%s => %s %s\n", line, c.typ, evaluate(a.cast(fileStart, c.value, stringType), row))
				}
			}
			return out.String()
		})
	})
}

func bindItem(a *analyser, from relation, item string) column {
	statements, mistakes := syntax.Parse("", []byte("INSERT INTO t SELECT "+item))
	if a.errors = mistakes; mistakes != nil {
		return column{}
	}
	return a.newScope(from).selectItems(statements[0].(*syntax.Insert).Query.(*syntax.Select).Items)[0]
}

func evaluate(v value, row record.Row) string {
	switch result, err := expr.Compile(v.node).Eval(row); {
	case err != nil:
		return "fails: " + err.Error()
	case result.IsNull():
		return "NULL"
	default:
		return "[" + result.Text() + "]"
	}
}
