package expr

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must not depend on what the machine has installed

	"github.com/mullion/mullion/record"
)

// zones spares reading a zone's file for each row. It holds only valid names, which are few.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	// The machine's own zone would make instances disagree.
	if name != "Local" && name != "localtime" && name == path.Clean(name) {
		name := strings.Clone(name) // the row only lends it
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf(`unknown time zone %s; write a name such as "Europe/Berlin" or "UTC"`, quote(name))
}

// A zonedOperation is given a function's arguments, and the zone that the last of them names.
type zonedOperation = func(a arguments, zone *time.Location) (record.Value, error)

// checkZone refuses a call whose last argument is a literal that names no time zone.
func checkZone(call *Node) error { return checkLiteral(call.Args[len(call.Args)-1], loadZone) }

// zoned completes a function whose last argument names a time zone.
func (f function) zoned(compute zonedOperation) function {
	return f.checks(checkZone).compiles(func(_ *Node, args []*code) *code { return inZone(args, compute) })
}

func inZone(operands []*code, compute zonedOperation) *code {
	last := len(operands) - 1
	load := prepare(operands[last], loadZone)
	return nary(operands, func(a arguments) (record.Value, error) {
		zone, err := load(a[last].Text())
		if err != nil {
			return null, err
		}
		return compute(a, zone)
	})
}

func timeIn(v record.Value, zone *time.Location) time.Time { return time.UnixMilli(v.Int()).In(zone) }
