package config

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// An entry is one key of a mapping, with any alias resolved.
type entry struct {
	key    string
	keyPos Position
	value  *yaml.Node
	// cut is set if the value was cut at a comma, which has been reported.
	cut bool
}

// entries lists a mapping with its merge keys written out. It reports false if
// it had to leave out a key that appears nowhere else.
func (p *parser) entries(at place) (list []entry, complete bool) {
	own, complete := p.ownEntries(at)
	taken := map[string]bool{}
	for _, e := range own {
		taken[e.key] = true
	}
	for _, e := range own {
		if e.key != "<<" {
			list = append(list, e)
			continue
		}
		merged, ok := p.mergedEntries(place{node: e.value, path: at.path, keyPos: e.keyPos})
		complete = complete && ok
		for _, m := range merged {
			if !taken[m.key] {
				list, taken[m.key] = append(list, m), true
			}
		}
	}
	if len(list) > maxEntries {
		return nil, p.countFits(place{node: at.node, path: at.path}, len(list))
	}
	return list, complete
}

func (p *parser) ownEntries(at place) (list []entry, complete bool) {
	complete = true
	seen := map[string]Position{}
	for rest := at.node.Content; len(rest) >= 2; {
		key := resolve(rest[0])
		e := entry{key: key.Value, keyPos: positionOf(rest[0]), value: resolve(rest[1])}
		rest = rest[2:]
		if at.node.Style&yaml.FlowStyle != 0 {
			if pieces, whole := cutAtComma(e.value, rest); pieces > 0 {
				p.refuse(at.child(e), "inside {…} YAML cuts a value at its comma; put it in quotes: %s", quote(whole))
				e.cut, rest = true, rest[2*pieces:]
			}
		}
		if first, repeated := seen[e.key]; key.Kind != yaml.ScalarNode {
			p.report(e.keyPos, at.path, "a key must be a name, not %s; if this is a template's {{…}}, fill it in first", shape(key))
			complete = false
		} else if repeated {
			p.report(e.keyPos, at.path, "%s is already given on line %d; keep one of them", quote(e.key), first.Line)
		} else {
			seen[e.key] = e.keyPos
			list = append(list, e)
		}
	}
	return list, complete
}

// mergedEntries lists what a merge key brings in, the first of equal keys first.
func (p *parser) mergedEntries(at place) (list []entry, complete bool) {
	sources := []*yaml.Node{at.node}
	if at.node.Kind == yaml.SequenceNode {
		sources = at.node.Content
	}
	complete = true
	for _, source := range sources {
		if at.node = resolve(source); at.node.Kind != yaml.MappingNode {
			p.report(at.keyPos, at.path, "<< merges mappings, not %s; write <<: *NAME", shape(at.node))
			return nil, false
		}
		merged, ok := p.entries(at)
		list, complete = append(list, merged...), complete && ok
	}
	return list, complete
}

func hasEntry(entries []entry, key string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.key == key })
}
