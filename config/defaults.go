package config

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
)

// applyDefaults gives a section, and the sections that it always has, the values of their default tags.
func applyDefaults(section reflect.Value) {
	for _, f := range keyFields(section.Type()) {
		if text := f.Tag.Get("default"); text != "" {
			section.FieldByIndex(f.Index).Set(fromTag(text, f.Type))
		} else if isSection(f.Type) {
			applyDefaults(section.FieldByIndex(f.Index))
		}
	}
}

// deriveDefaults sets the defaults that depend on other keys.
func (p *Pipeline) deriveDefaults() {
	p.Errors.DeadLetterTopic = cmp.Or(p.Errors.DeadLetterTopic, p.Name+"-dead-letters")
	p.Errors.LateTopic = cmp.Or(p.Errors.LateTopic, p.Name+"-late")
	p.State.Dir = cmp.Or(p.State.Dir, defaultStateDir(p.Name))
	for _, step := range p.Steps {
		if step.Window == nil {
			continue
		}
		if count := step.Window.Count; count != nil {
			count.Slide = cmp.Or(count.Slide, count.Size)
		}
		// A duration is no expression, but it is plain what {gap: 30m} means.
		if session := step.Window.Session; session != nil {
			if gap, err := ParseDuration(session.Gap.Text); err == nil && gap > 0 {
				session.Fixed, session.Gap = gap, Expr{}
			}
		}
	}
}

// defaultStateDir is under the cache directory because local state is only a
// copy: the changelog topics rebuild it.
func defaultStateDir(name string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir() // a container may have no home
	}
	return filepath.Join(cache, "mullion", name)
}
