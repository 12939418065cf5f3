package windowing

import (
	"cmp"
	"iter"
	"slices"
	"unsafe"

	"github.com/mullion/mullion/aggregates"
	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/statestore"
)

// A cell for each pane would cost more than the pane's firings, so small ones
// are kept together. Both numbers are part of the format.
const (
	maxRecentPanes = 8
	slidesPerPage  = 16
)

// A paneIndex stores each key's panes in order of time: the newest in the key's own cell, where most rows and
// firings find all that they need, and any earlier ones in pages. Every pane in a page is older than every
// recent pane.
type paneIndex struct {
	keys   *statestore.Cells[keyPanes]
	pages  *statestore.OrderedCells[[]pane]
	region statestore.Region
	set    *aggregates.Set
	// maxRecent is how many panes a key's cell holds.
	maxRecent int
	// pageOf returns the interval around a time whose panes share a page.
	pageOf   func(t int64) Window
	idBuffer []byte
}

// keyPanes is the cell of a key that has at least one pane.
type keyPanes struct {
	// timer is the time of the key's one entry in the timer queue.
	timer int64
	// oldest is the start of its first pane. A page is deleted only as a whole, so that pane's page
	// may still hold earlier ones, which count as deleted.
	oldest int64
	// recent are its newest panes, in order.
	recent []pane
	// stacks are derived from the panes, and not stored.
	stacks twoStacks
}

type pane struct {
	start int64
	group aggregates.Group
}

func (k *keyPanes) newest() int64 { return k.recent[len(k.recent)-1].start }

func (k *keyPanes) hasPages() bool { return k.oldest < k.recent[0].start }

func newPaneIndex(context *operatorContext, assigner paneAssigner) paneIndex {
	set := context.selector.Set
	region := context.env.Region
	x := paneIndex{
		keys:      statestore.NewCells(region, tagKeyPanes, keyPanesCodec{pageCodec{set}}),
		pages:     statestore.NewOrderedCells(region, tagPanePages, pageCodec{set}),
		region:    region,
		set:       set,
		maxRecent: 1,
		pageOf:    assigner.pane,
	}
	// A change rewrites a whole cell, so a pane that holds a sketch or a text shares its cell with no other.
	if aggregates.Small(context.spec.Select.Calls) {
		pageLength := slidesPerPage * assigner.nominalSlide()
		x.maxRecent = maxRecentPanes
		x.pageOf = func(t int64) Window { return alignedWindow(t, 0, pageLength) }
	}
	return x
}

// pageID is lent until the next call.
func (x *paneIndex) pageID(key []byte, pageStart int64) []byte {
	x.idBuffer = record.AppendInt(append(x.idBuffer[:0], key...), pageStart)
	return x.idBuffer
}

func (x *paneIndex) upsertPage(key []byte, paneStart int64) *[]pane {
	page, _ := x.pages.Upsert(x.pageID(key, x.pageOf(paneStart).Start))
	return page
}

func searchPanes(panes []pane, start int64) (i int, found bool) {
	if last := len(panes) - 1; last >= 0 && panes[last].start == start {
		return last, true
	}
	return slices.BinarySearchFunc(panes, start, func(p pane, start int64) int { return cmp.Compare(p.start, start) })
}

// upsert returns the group of a pane, which it creates if need be. The group is valid until
// the next call. k must be under Edit.
func (x *paneIndex) upsert(key []byte, k *keyPanes, start int64) (_ *aggregates.Group, created bool) {
	i, found := searchPanes(k.recent, start)
	if found {
		return &k.recent[i].group, false
	}
	panes := &k.recent
	full := len(k.recent) == x.maxRecent
	beforeRecent := i == 0 && len(k.recent) > 0
	switch {
	case beforeRecent && (full || k.hasPages()):
		panes = x.upsertPage(key, start)
		i, found = searchPanes(*panes, start)
		if found {
			return &(*panes)[i].group, false
		}
	case full:
		// Move half of the recent panes to pages, but none that is newer than the one to insert.
		moved := min(i, (x.maxRecent+1)/2)
		for _, p := range k.recent[:moved] {
			page := x.upsertPage(key, p.start)
			*page = append(*page, p)
		}
		k.recent = slices.Delete(k.recent, 0, moved)
		i -= moved
	}
	*panes = slices.Insert(*panes, i, pane{start: start})
	k.oldest = min(k.oldest, start)
	group := &(*panes)[i].group
	x.region.Grew(x.set.Size(group))
	return group, true
}

// pagesBetween iterates over the start and the panes of each page that may hold some of [from, to).
func (x *paneIndex) pagesBetween(key []byte, k *keyPanes, from, to int64) iter.Seq2[int64, []pane] {
	return func(visit func(int64, []pane) bool) {
		from = max(from, k.oldest)
		to = min(to, k.recent[0].start)
		// While pages are adjacent, a lookup in the cache saves a seek on disk.
		for from < to {
			bounds := x.pageOf(from)
			page := x.pages.Get(x.pageID(key, bounds.Start))
			from = bounds.End
			if page == nil {
				break
			}
			if !visit(bounds.Start, *page) {
				return
			}
		}
		if from >= to {
			return
		}
		for id, page := range x.pages.Ascend(slices.Clone(x.pageID(key, from)), x.pageID(key, to)) {
			afterKey := record.NewReader(id[len(key):])
			if !visit(afterKey.Int(), *page) {
				return
			}
		}
	}
}

// between iterates over the starts and groups of a key's panes in [from, to). k is nil if the key has none.
func (x *paneIndex) between(key []byte, k *keyPanes, from, to int64) iter.Seq2[int64, *aggregates.Group] {
	return func(visit func(int64, *aggregates.Group) bool) {
		if k == nil {
			return
		}
		from = max(from, k.oldest)
		visitAll := func(panes []pane) (more bool) {
			for i := range panes {
				p := &panes[i]
				if p.start >= to {
					return false
				}
				if p.start >= from && !visit(p.start, &p.group) {
					return false
				}
			}
			return true
		}
		if from < k.recent[0].start {
			for _, page := range x.pagesBetween(key, k, from, to) {
				if !visitAll(page) {
					return
				}
			}
		}
		visitAll(k.recent)
	}
}

// deleteBefore deletes a key's panes that start before t, and with the last of them its cell. k must be under Edit.
func (x *paneIndex) deleteBefore(key []byte, k *keyPanes, t int64) (anyLeft bool) {
	if t <= k.oldest {
		return true
	}
	if k.hasPages() {
		for start, page := range x.pagesBetween(key, k, k.oldest, never) {
			if i, _ := searchPanes(page, t); i < len(page) {
				k.oldest = page[i].start
				return true
			}
			x.pages.Delete(x.pageID(key, start))
		}
	}
	if t > k.newest() {
		x.keys.Delete(key)
		return false
	}
	i, _ := searchPanes(k.recent, t)
	k.recent = slices.Delete(k.recent, 0, i)
	k.oldest = k.recent[0].start
	return true
}

// pageCodec writes each of one or more panes: its start, less the previous one's, and its group.
type pageCodec struct{ set *aggregates.Set }

func (c pageCodec) Append(dst []byte, panes *[]pane) []byte {
	previous := int64(0)
	for i := range *panes {
		p := &(*panes)[i]
		dst = record.AppendInt(dst, p.start-previous)
		dst = c.set.Append(dst, &p.group)
		previous = p.start
	}
	return dst
}

func (c pageCodec) Decode(src []byte, panes *[]pane) error {
	r := record.NewReader(src)
	start := int64(0)
	for {
		start += r.Int()
		*panes = append(*panes, pane{start: start})
		last := &(*panes)[len(*panes)-1]
		if err := c.set.Decode(&r, &last.group); err != nil {
			return err
		}
		if !r.More() {
			return nil
		}
	}
}

// Size takes the first pane for the size of each: there are several only if they are small.
func (c pageCodec) Size(panes *[]pane) int {
	if len(*panes) == 0 {
		return 0
	}
	return cap(*panes)*int(unsafe.Sizeof(pane{})) + len(*panes)*c.set.Size(&(*panes)[0].group)
}

// keyPanesCodec writes timer and oldest, and then the recent panes as a page.
type keyPanesCodec struct{ page pageCodec }

func (c keyPanesCodec) Append(dst []byte, k *keyPanes) []byte {
	dst = record.AppendInt(dst, k.timer)
	dst = record.AppendInt(dst, k.oldest)
	return c.page.Append(dst, &k.recent)
}

func (c keyPanesCodec) Decode(src []byte, k *keyPanes) error {
	r := record.NewReader(src)
	k.timer = r.Int()
	k.oldest = r.Int()
	return c.page.Decode(r.Rest(), &k.recent)
}

func (c keyPanesCodec) Size(k *keyPanes) int    { return int(unsafe.Sizeof(*k)) + c.page.Size(&k.recent) }
func (c keyPanesCodec) Derived(k *keyPanes) int { return k.stacks.size(c.page.set) }
