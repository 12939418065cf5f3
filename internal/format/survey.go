package format

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-faster/jx"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/suggest"
)

const (
	// earlyRecords is how many good records may lack a field before it looks misspelt.
	earlyRecords = 100
	// earlyRecordsOfEach is how many of them every topic must have given.
	earlyRecordsOfEach = 10
	// surveyedPaths and surveyedKeyBytes bound what is remembered for a suggestion.
	surveyedPaths, surveyedKeyBytes = 1000, 256
)

// A survey watches the early records of all of a source's decoders for declared
// fields that none of them holds. After that no decoder calls it.
type survey struct {
	spec *SourceSpec

	mu        sync.Mutex
	records   int
	byTopic   map[string]int
	concluded bool
	// missing is by field, and says that no record has held it yet.
	missing []bool
	// sawArray and sawElement are about explode.
	sawArray, sawElement bool
	// seen lists paths in the order met.
	seen  []Path
	known map[string]bool
}

func newSurvey(s *Source) *survey {
	v := &survey{spec: &s.spec, known: map[string]bool{}, byTopic: map[string]int{}}
	for _, f := range s.spec.Fields {
		v.missing = append(v.missing, f.From.Root <= FromHeader)
	}
	return v
}

func (v *survey) noteHeld(fields []binding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, b := range fields {
		v.missing[b.index] = v.missing[b.index] && b.node.raw == ""
	}
}

// observe takes a record that d has just read, and reports whether it wants more.
// A bad record or a delete may show that a field exists, but not that it does not.
func (v *survey) observe(d *Decoder, r *kafka.Record, good bool) bool {
	v.noteHeld(d.ofValue)
	v.noteHeld(d.ofKey)
	if !good || d.source.NeedsTable() && (len(d.changes) == 0 || d.changes[0].New == nil) {
		return true
	}
	wantsMore, complete := v.count(d, r)
	if complete {
		v.conclude(d.warn)
	}
	return wantsMore
}

func (v *survey) count(d *Decoder, r *kafka.Record) (wantsMore, complete bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, b := range d.ofRecord {
		held := r.Key != nil
		if b.spec.From.Root == FromHeader {
			_, held = headerOf(r, b.spec.From.Keys[0])
		}
		v.missing[b.index] = v.missing[b.index] && !held
	}
	v.sawArray = v.sawArray || d.array == nil || d.array.raw != ""
	v.sawElement = v.sawElement || len(d.changes) > 0
	if v.concluded || v.sawArray && !slices.Contains(v.missing, true) {
		return false, true
	}
	v.gather(jx.DecodeStr(d.value.text), Path{Root: FromValue})
	v.gather(jx.DecodeStr(d.key.text), Path{Root: FromKey})
	for _, h := range r.Headers {
		v.remember(Path{Root: FromHeader}, strings.Clone(h.Key))
	}
	v.records++
	v.byTopic[r.Topic]++
	complete = v.records >= earlyRecords && len(v.byTopic) >= v.spec.Topics
	for _, records := range v.byTopic {
		complete = complete && records >= earlyRecordsOfEach
	}
	return !complete && v.byTopic[r.Topic] < earlyRecords, complete
}

// gather remembers the paths in a value, which is valid or empty.
func (v *survey) gather(d *jx.Decoder, at Path) {
	switch kind := d.Next(); {
	case kind == jx.Object && len(v.seen) < surveyedPaths:
		_ = d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			v.gather(d, v.remember(at, string(key[:min(len(key), surveyedKeyBytes)])))
			return nil
		})
	case kind == jx.Array && at.Root == v.spec.Explode.Root && slices.Equal(at.Keys, v.spec.Explode.Keys):
		_ = d.Arr(func(d *jx.Decoder) error {
			v.gather(d, Path{Root: FromItem})
			return nil
		})
	default:
		_ = d.Skip()
	}
}

// remember returns the path of a member.
func (v *survey) remember(parent Path, key string) Path {
	path := Path{Root: parent.Root, Keys: append(slices.Clip(parent.Keys), key)}
	inRow := path
	if v.spec.Changelog == Debezium && path.Root == FromValue {
		if len(path.Keys) < 2 || path.Keys[0] != "after" {
			return path
		}
		inRow.Keys = path.Keys[1:]
	}
	if text := inRow.String(); !v.known[text] && len(v.seen) < surveyedPaths {
		v.known[text], v.seen = true, append(v.seen, inRow)
	}
	return path
}

func (v *survey) conclude(warn func(string)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.concluded || v.records == 0 {
		return
	}
	report := func(subject string, path Path) {
		warn(fmt.Sprintf("%s: no record so far (%d read) holds %s%s", subject, v.records, path, v.hint(path)))
	}
	if !v.sawArray {
		report("explode finds no rows", v.spec.Explode)
	}
	for i, f := range v.spec.Fields {
		if v.missing[i] && (v.sawElement || f.From.Root != FromItem) {
			report("field "+f.Name+" is always null", f.From)
		}
	}
	v.concluded, v.seen, v.known = true, nil, nil
}

// hint prefers a similar key beside the wanted one, then its own name elsewhere, then a similar path.
func (v *survey) hint(wanted Path) string {
	const listed = 8
	if len(wanted.Keys) == 0 {
		return ""
	}
	parent, name := wanted.cutLast()
	var siblings, namesakes, relatives []string
	for _, path := range v.seen {
		itsParent, itsName := path.cutLast()
		if itsParent.String() == parent.String() {
			siblings = append(siblings, itsName)
		}
		if strings.EqualFold(itsName, name) {
			namesakes = append(namesakes, path.String())
		}
		if path.Root == wanted.Root {
			relatives = append(relatives, path.String())
		}
	}
	if sibling, ok := suggest.Nearest(name, siblings); ok {
		return "; the nearest key seen is " + Path{Root: parent.Root, Keys: append(parent.Keys, sibling)}.String()
	}
	if len(namesakes) > 0 {
		return "; the nearest key seen is " + namesakes[0]
	}
	if relative, ok := suggest.Nearest(wanted.String(), relatives); ok && len(wanted.Keys) > 1 {
		return "; the nearest key seen is " + relative
	}
	if len(relatives) == 0 {
		return ""
	}
	return "; among the keys seen are " + strings.Join(relatives[:min(listed, len(relatives))], ", ")
}

func (p Path) cutLast() (parent Path, key string) {
	last := len(p.Keys) - 1
	return Path{Root: p.Root, Keys: slices.Clip(p.Keys[:last])}, p.Keys[last]
}
