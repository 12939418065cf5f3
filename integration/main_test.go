package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/testutil/rig"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Defaults{}) }

const (
	events = `
source:
  topics: [$NAME-in]
  fields: {user: string, n: int, ts: timestamp}
`
	retractSink = `
sinks: [{topic: $NAME-out, changelog: retract}]
`
	sumByUser = `
steps:
  - aggregate: {group_by: [user], select: {total: sum(n)}}` + retractSink
	sumByWindow = `
steps:
  - window: {group_by: [user], tumbling: 10s, select: {total: sum(n)}}` + retractSink

	// totals is a running sum behind a shuffle.
	totals = events + sumByUser
	// fixedID lets an instance that has lost its disk go on at once, as a pod does.
	fixedID = `
kafka: {brokers: ["$BROKERS"], session_timeout: 3s, instance_id: pod-0}
`
)

// windowTotals is a windowed sum behind a shuffle, with more keys for source.time.
func windowTotals(timeKeys string) string {
	return events + "  time: {field: ts, out_of_order: 0s, " + timeKeys + "}" + sumByWindow
}

// setUp makes the test parallel, and gives it a pipeline file and the topic "in".
func setUp(t *testing.T, partitions int, file string) *rig.Pipeline {
	t.Parallel()
	p := rig.New(t)
	p.CreateTopic("in", partitions)
	p.Define(file)
	return p
}

var newYear = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) string {
	return newYear.Add(time.Duration(seconds * float64(time.Second))).Format("2006-01-02T15:04:05.000Z")
}

func event(user string, n int, seconds float64) string {
	return fmt.Sprintf(`{"user":%q,"n":%d,"ts":%q}`, user, n, at(seconds))
}

// manyUsers has one event for each of the users u0, u1, ….
func manyUsers(users, n int) (values []string) {
	for user := range users {
		values = append(values, event(fmt.Sprint("u", user), n, 0))
	}
	return values
}

func total(user string, n int) string { return fmt.Sprintf(`{"user":%q,"total":%d}`, user, n) }

// manyTotals has the same total for each of manyUsers.
func manyTotals(users, n int) rig.Rows {
	rows := rig.Rows{}
	for user := range users {
		rows.Add(total(fmt.Sprint("u", user), n))
	}
	return rows
}

func windowTotal(user string, start float64, n int) string {
	return fmt.Sprintf(`{"user":%q,"window_start":%q,"window_end":%q,"total":%d}`, user, at(start), at(start+10), n)
}

// fixedIDForLargeCommits keeps the default session timeout. The tests' short one
// leaves a transaction two seconds, too few for megabytes on a busy machine.
const fixedIDForLargeCommits = `
kafka: {brokers: ["$BROKERS"], instance_id: pod-0}
`
