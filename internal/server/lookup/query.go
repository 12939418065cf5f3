// Package lookup answers GET /state/{step}: it reads a group's key from a URL,
// says which task has that group, and writes out what a snapshot holds of it.
package lookup

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mullion/mullion/internal/engine"
	"github.com/mullion/mullion/internal/format"
	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/suggest"
	"github.com/mullion/mullion/record"
)

// No field's name holds a dot, so the first two cannot clash with one.
const (
	nullSuffix = ".null"
	afterName  = "window_end.after"
	// soleName stands for the field of a key that has only one.
	soleName = "key"
)

// An Error is the reason for which a query has no answer, as its client gets it.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Owners are those to ask instead.
	Owners []Owner `json:"owners,omitempty"`
}

// An Owner is an instance, and the partitions of it that may have a group.
type Owner struct {
	Instance   string  `json:"instance"`
	Host       string  `json:"host"`
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with an HTTP status.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// A Query asks for one group of one step.
type Query struct {
	plan   *plan.Plan
	step   plan.Outline
	params url.Values
	key    record.Row
	after  int64
}

// Parse reads a step's id and the query part of a URL. Its error is an *Error.
func Parse(p *plan.Plan, id, rawQuery string) (*Query, error) {
	step, err := findStep(p, id)
	if err != nil {
		return nil, err
	}
	q := &Query{plan: p, step: step, key: make(record.Row, len(step.Key)), after: record.StartOfTime}
	if q.params, err = url.ParseQuery(rawQuery); err != nil {
		return nil, q.refuse("the query is malformed: %v; percent-encode each value", err)
	}
	given := map[string]bool{}
	for _, param := range slices.Sorted(maps.Keys(q.params)) {
		name, err := q.set(param, q.params.Get(param))
		if err != nil {
			return nil, err
		}
		if given[name] || len(q.params[param]) > 1 {
			return nil, q.refuse("%s is given twice", name)
		}
		given[name] = true
	}
	if missing := slices.DeleteFunc(step.Key.Names(), func(name string) bool { return given[name] }); len(missing) > 0 {
		return nil, q.refuse("the key lacks %s", strings.Join(missing, ", "))
	}
	return q, nil
}

func findStep(p *plan.Plan, id string) (plan.Outline, error) {
	var ids []string
	for _, step := range p.Outline() {
		if step.Inspect != nil && step.ID == id {
			return step, nil
		} else if step.Inspect != nil {
			ids = append(ids, step.ID)
		}
	}
	hint := "choose from " + strings.Join(ids, ", ")
	if len(ids) == 0 {
		hint = "the pipeline has none"
	} else if meant, ok := suggest.Nearest(id, ids); ok {
		hint = fmt.Sprintf("did you mean %q?", meant)
	}
	return plan.Outline{}, Errorf(http.StatusNotFound, "there is no stateful step %s; %s", format.Quote(id), hint)
}

// set takes one parameter, and returns the name of what it gave.
func (q *Query) set(param, text string) (name string, err error) {
	if param == afterName && (q.step.Closing == plan.ByWatermark || q.step.Closing == plan.ByClock) {
		after, err := format.ParseValue(text, record.Type{Kind: record.KindTimestamp})
		if err != nil {
			return "", q.refuse("%s: %v", param, err)
		}
		if !after.IsNull() {
			q.after = after.Int()
		}
		return param, nil
	}
	name, null := strings.CutSuffix(param, nullSuffix)
	if name == soleName && len(q.key) == 1 {
		name = q.step.Key[0].Name
	}
	switch i := q.step.Key.Index(name); {
	case i < 0:
		return "", q.refuse("unknown parameter %s", format.Quote(param))
	case null && text != "" && text != "true":
		return "", q.refuse("%s takes no value", param)
	case !null:
		if q.key[i], err = format.ParseValue(text, q.step.Key[i].Type); err != nil {
			return "", q.refuse("%s: %v", name, err)
		}
	}
	return name, nil
}

// refuse ends a complaint with the form that the step's queries have.
func (q *Query) refuse(format string, args ...any) error {
	usage := "has one group, so write /state/" + q.step.ID
	if len(q.key) > 0 {
		usage = fmt.Sprintf("takes /state/%s?%s=VALUE, with %s for a null",
			q.step.ID, strings.Join(q.step.Key.Names(), "=VALUE&"), q.step.Key[0].Name+nullSuffix)
	}
	return Errorf(http.StatusBadRequest, "%s. Step %s %s", fmt.Sprintf(format, args...), q.step.ID, usage)
}

// Tasks returns those that may have the group. Behind a shuffle that is one.
// Before it, the source's producer has chosen a partition in a way of its own.
func (q *Query) Tasks(layout engine.Layout) []engine.TaskID {
	tasks := layout.Tasks(q.step.Stage)
	if q.step.Stage == 0 {
		return tasks
	}
	// A step stays in its stage only if its key holds the shuffle's fields, untouched.
	stage := &q.plan.Stages[q.step.Stage]
	var key []byte
	for _, field := range stage.Shuffle.Key {
		key = record.AppendValue(key, q.key[q.step.Key.Index(stage.Steps[0].Input[field].Name)])
	}
	return []engine.TaskID{tasks[engine.PartitionOf(key, len(tasks))]}
}
