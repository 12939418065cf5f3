package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/mullion/mullion/internal/runtime/cluster"
)

// String returns the status as a table, and a sentence on what it waits for.
func (s *Status) String() string {
	var text strings.Builder
	if s.Phase == New {
		return fmt.Sprintf("Pipeline %s has not run yet.\n", s.Pipeline)
	}
	fmt.Fprintf(&text, "Pipeline %s: %s, group %s\n", s.Pipeline, s.Phase, s.GroupState)
	if s.NeedsMigration {
		fmt.Fprintf(&text, "Note: %s.\n", migrationNotice)
	}
	for _, m := range s.Instances {
		fmt.Fprintf(&text, "Instance %s on %s\n", m.Instance, m.Host)
	}
	rows := "\nSTAGE\tTOPIC\tPARTITION\tOWNER\tOFFSET\tLAG\tWATERMARK\n"
	for _, t := range s.Tasks {
		lag := "unreachable"
		if t.Lag != nil {
			lag = strconv.FormatInt(*t.Lag, 10)
		}
		rows += fmt.Sprintf("%d\t%s\t%d\t%s\t%d\t%s\t%s\n", t.Stage, t.Topic, t.Partition, cmp.Or(t.Owner, "-"), t.Offset,
			lag, watermarkText(&t))
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = table.Write([]byte(rows)) // a strings.Builder never fails
	_ = table.Flush()
	if t := s.HeldBackBy; t != nil {
		fmt.Fprintf(&text, "\nThe watermark is held back by %s partition %d: %s.\n", t.Topic, t.Partition, reason(t))
	}
	return text.String()
}

func watermarkText(t *cluster.TaskStatus) string {
	text := "-"
	if t.Watermark != nil {
		text = t.Watermark.Format("2006-01-02T15:04:05.000Z")
	}
	if t.Idle {
		text += " (idle)"
	}
	return text
}

func reason(t *cluster.TaskStatus) string {
	switch {
	case t.Lag == nil:
		return "it cannot be reached"
	case t.Owner == "":
		return "no instance runs it"
	case *t.Lag > 0:
		return fmt.Sprintf("it lags by %d offsets", *t.Lag)
	case t.Idle:
		return "all partitions are idle, so only a new record or advance_when_idle moves it"
	case t.Watermark == nil:
		return "it has had no record, and has not yet been silent for idle_after"
	}
	return "its newest event time is the oldest"
}
