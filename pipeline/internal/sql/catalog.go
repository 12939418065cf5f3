package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
)

// The catalog holds what the statements so far have created.
type catalog struct {
	objects map[objectKey]*object
	// readByView has the names that a view has resolved. Flink resolves them anew at each use of the view.
	readByView map[string]bool
	// inView is set while the query of a view is analysed.
	inView bool
	// refusedFunctions has, in capitals, those whose CREATE FUNCTION was refused.
	refusedFunctions map[string]bool
}

// An objectKey tells a temporary object from the permanent one that it hides.
type objectKey struct {
	name      string
	temporary bool
}

// An object is a table or a view. With neither, its definition was refused.
type object struct {
	name  syntax.Ident
	table *table
	view  *relation
}

func newCatalog() catalog {
	return catalog{objects: map[objectKey]*object{}, readByView: map[string]bool{}, refusedFunctions: map[string]bool{}}
}

func (c *catalog) names() []string {
	var names []string
	for key := range maps.Keys(c.objects) {
		names = append(names, key.name)
	}
	slices.Sort(names)
	return names
}

// localName returns the last part of a name that may start with the catalog and the database.
func (a *analyser) localName(path syntax.Path) syntax.Ident {
	defaults := []string{"default_catalog", "default_database"}
	qualifiers := namesOf(path[:len(path)-1])
	if len(qualifiers) > len(defaults) || !slices.Equal(qualifiers, defaults[len(defaults)-len(qualifiers):]) {
		a.unsupported(path[0], "a catalog or a database other than the default")
	}
	return path.Last()
}

// find returns nil if there is no such table or view, or if its definition was refused.
func (a *analyser) find(path syntax.Path) *object {
	name := a.localName(path)
	if a.catalog.inView {
		a.catalog.readByView[name.Name] = true
	}
	for _, temporary := range []bool{true, false} {
		if o := a.catalog.objects[objectKey{name.Name, temporary}]; o != nil && (o.table != nil || o.view != nil) {
			return o
		} else if o != nil {
			return nil
		}
	}
	a.report(name, "unknown table %s%s", quote(name.Name), a.hint(name.Name, "tables", a.catalog.names()))
	return nil
}

func (a *analyser) define(o *object, temporary, ifNotExists bool) {
	key := objectKey{o.name.Name, temporary}
	switch earlier := a.catalog.objects[key]; {
	case earlier != nil && ifNotExists:
	case earlier != nil:
		a.report(o.name, "%s is already created on line %d; choose another name", quote(key.name), earlier.name.Line)
	case a.catalog.readByView[key.name] && len(a.errors) == 0:
		a.unsupported(o.name, "replacing a table that a view reads")
	default:
		a.catalog.objects[key] = o
	}
}

// defineInvalid keeps the uses of a table whose definition was refused from being reported as well.
func (a *analyser) defineInvalid(path syntax.Path) {
	if path != nil {
		a.catalog.objects[objectKey{name: path.Last().Name}] = &object{name: path.Last()}
	}
}

func (a *analyser) createTable(s *syntax.CreateTable) {
	a.define(&object{name: a.localName(s.Name), table: a.newTable(s)}, s.Temporary, s.IfNotExists)
}

func (a *analyser) createView(s *syntax.CreateView) {
	a.catalog.inView = true
	view := a.renamed(a.query(s.Query, nil), s.Columns)
	a.catalog.inView = false
	a.define(&object{name: a.localName(s.Name), view: &view}, s.Temporary, s.IfNotExists)
}

func (a *analyser) drop(s *syntax.Drop) {
	name := a.localName(s.Name)
	key := objectKey{name.Name, s.Temporary}
	switch o := a.catalog.objects[key]; {
	case o == nil && a.catalog.objects[objectKey{name.Name, !s.Temporary}] != nil && !s.IfExists:
		a.report(name, "DROP takes TEMPORARY exactly if the CREATE of %s did", quote(name.Name))
	case o == nil && !s.IfExists:
		a.report(name, "unknown table %s%s", quote(name.Name), a.hint(name.Name, "tables", a.catalog.names()))
	case o == nil:
	case s.View && o.table != nil:
		a.report(name, "%s is a table; write DROP TABLE", quote(name.Name))
	case !s.View && o.view != nil:
		a.report(name, "%s is a view; write DROP VIEW", quote(name.Name))
	default:
		delete(a.catalog.objects, key)
	}
}

// createFunction accepts the name of a function that the program has registered, whatever class stands after it.
func (a *analyser) createFunction(s *syntax.CreateFunction) {
	name := a.localName(s.Name)
	if !a.isRegistered(name.Name) {
		a.catalog.refusedFunctions[strings.ToUpper(name.Name)] = true
		a.report(name, "the function %s is not registered, and Mullion runs no Java or Python; register an aggregate "+
			"function of that name in a Go program of your own (other kinds are not supported yet)", quote(name.Name))
	}
}

func (a *analyser) isRegistered(function string) bool {
	for name := range a.functions.Aggregates {
		if strings.EqualFold(name, function) {
			return true
		}
	}
	return false
}
