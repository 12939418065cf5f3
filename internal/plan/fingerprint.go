package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/record"
)

// fingerprintVersion rises if the same file would get other settings.
const fingerprintVersion = 1

// A Fingerprint holds all of a plan that gives meaning to its stored state, to
// the frames in its shuffle topics and to the retractions that it has yet to
// emit. It is stored as JSON.
type Fingerprint struct {
	Version int `json:"version"`
	// Parts are the source, and then the stateful steps.
	Parts []Part `json:"parts"`
}

// A Part is the source or one stateful step.
type Part struct {
	// ID only names the part in messages: state is found by position.
	ID       string            `json:"id"`
	Kind     string            `json:"kind"`
	Settings map[string]string `json:"settings"`
}

// settings spell values in one way, however the file did. A default is left out.
type settings map[string]string

func (s settings) setIf(given bool, key, value string) {
	if given {
		s[key] = value
	}
}

const (
	kindSource = "source"
	// laterSteps is the setting for the stateless steps that follow a part whose
	// rows update. They must treat a retraction as they treated its row.
	laterSteps = "the steps on its updating rows"
)

// Fingerprint returns what a later plan must share with this one to take over its state.
func (p *Plan) Fingerprint() Fingerprint {
	parts := []Part{{ID: kindSource, Kind: kindSource, Settings: maps.Clone(p.origin)}}
	for stage, nodes := range p.stageNodes() {
		for _, n := range nodes {
			last := settings(parts[len(parts)-1].Settings)
			switch {
			case n.kind == kindIndex:
				last["index of Kafka keys"] = "kept"
			case n.kind == kindTable:
				last.setIf(n.shuffled, "shuffle", "by "+list(n.key))
			case n.stateful():
				parts = append(parts, Part{ID: n.ID, Kind: n.kind, Settings: stepSettings(n, p.Stages[stage].Shuffle)})
			case n.out.updating() && n.kind != kindRows:
				last[laterSteps] = strings.TrimPrefix(last[laterSteps]+"; "+n.kind+": "+n.effect, "; ")
			}
		}
	}
	return Fingerprint{Version: fingerprintVersion, Parts: parts}
}

// stepSettings adds to a step's own settings how rows reach it.
func stepSettings(n *node, shuffle *Shuffle) settings {
	s := maps.Clone(n.settings)
	switch {
	case n.storesRows:
		s["input fields, which it stores whole"] = schemaText(n.Input)
	case n.shuffled:
		s["input fields"] = schemaText(fieldsAt(n.Input, shuffle.Needed))
	default:
		s["input fields"] = schemaText(fieldsAt(n.Input, n.used()))
	}
	if !n.shuffled {
		return s
	}
	s["shuffle"] = "to one partition"
	if len(n.key) > 0 {
		s["shuffle"] = "by " + list(n.key)
	}
	s.setIf(shuffle.Combine != nil, "combining before the shuffle", "on")
	return s
}

// Compatible returns nil if this plan can continue from the state of the one
// with the stored fingerprint. Otherwise it names each step and what changed.
func (p *Plan) Compatible(stored Fingerprint) error {
	if stored.Version != fingerprintVersion {
		return fmt.Errorf("the stored plan has format %d, and this program knows format %d; run the release that wrote it, or a later one",
			stored.Version, fingerprintVersion)
	}
	changes := compareParts(stored.Parts, p.Fingerprint().Parts)
	if len(changes) == 0 {
		return nil
	}
	return errors.New(p.Config.File + " does not fit the pipeline's stored state:\n  " + strings.Join(changes, "\n  ") +
		"\nundo the change, give the pipeline another name, or start afresh with the reset command")
}

// compareParts first sets aside the parts that agree at either end, so that one
// added step is not reported as a change to all that follow it.
func compareParts(was, now []Part) (changes []string) {
	for len(was) > 0 && len(now) > 0 && len(was) != len(now) && sameStep(was[len(was)-1], now[len(now)-1]) {
		changes = append(compareSettings(was[len(was)-1], now[len(now)-1]), changes...)
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	var front []string
	for len(was) > 0 && len(now) > 0 && was[0].Kind == now[0].Kind {
		front = append(front, compareSettings(was[0], now[0])...)
		was, now = was[1:], now[1:]
	}
	for _, part := range was {
		front = append(front, part.name()+" was removed")
	}
	for _, part := range now {
		front = append(front, part.name()+" was added")
	}
	return append(front, changes...)
}

// sameStep reports whether two parts are alike enough to be versions of one step.
func sameStep(a, b Part) bool {
	return a.Kind == b.Kind && a.Settings["group_by"] == b.Settings["group_by"] && a.Settings["assigner"] == b.Settings["assigner"]
}

func compareSettings(was, now Part) (changes []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was.Settings)), maps.Keys(now.Settings))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if before, after := was.Settings[key], now.Settings[key]; before != after {
			changes = append(changes, fmt.Sprintf("%s, %s: was %s, is now %s", now.name(), key, orNone(before), orNone(after)))
		}
	}
	return changes
}

func (part Part) name() string {
	if part.Kind == kindSource {
		return "the source"
	}
	return fmt.Sprintf("%s %q", part.Kind, part.ID)
}

func orNone(value string) string {
	if value == "" {
		return "none"
	}
	return value
}

func schemaText(schema record.Schema) string {
	fields := make([]string, len(schema))
	for i, f := range schema {
		fields[i] = f.Name + " " + f.Type.Plain().String()
	}
	return list(fields)
}

// functionText gives only a digest of the parameters, since they may be secret.
func functionText(c *config.Function) string {
	if len(c.Params) == 0 {
		return c.Name.Text
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%#v", map[string]any(c.Params)))
	return fmt.Sprintf("%s (params %x)", c.Name.Text, digest[:4])
}
