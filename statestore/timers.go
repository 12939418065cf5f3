package statestore

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/mullion/mullion/record"
)

const (
	// maxPage is the stored size above which a page of timers is split. Any change rewrites a whole page.
	maxPage = 512
	// lastPage is the bound that is above every timer.
	lastPage = "\xFF"
)

// Timers are a durable queue of keys by time. A pair of time and key is held once.
//
// Timers mostly come and go in order, so they are kept in pages of some dozens:
// an entry for each would cost more than the firing that it stands for. A timer
// is its time and then its key. It is in the first page whose key is above it.
type Timers struct {
	pages *OrderedCells[timerPage]
	// head is the key of the first page, or "" if there is none, and next is that page's first time.
	head string
	next int64
	// recent is the key of the page that was last added to.
	recent string
}

// A timerPage is in order and never empty.
type timerPage struct {
	timers []string
	size   int
}

// NewTimers returns the queue that has the given tag in a region.
func NewTimers(r Region, tag byte) *Timers {
	t := &Timers{pages: NewOrderedCells(r, tag, timerCodec{})}
	t.moveHead("")
	return t
}

// moveHead finds the first page, which is not below from.
func (t *Timers) moveHead(from string) {
	bound, page := t.seek(from)
	t.head = bound
	if page != nil {
		t.next, _ = readTimer(page.timers[0])
	}
}

func (t *Timers) seek(from string) (bound string, page *timerPage) {
	for key, page := range t.pages.Ascend(bytesOf(from), nil) {
		return unsafe.String(unsafe.SliceData(key), len(key)), page
	}
	return "", nil
}

// pageOf returns the page that a timer belongs in, for reading, or nil if it is beyond the last.
func (t *Timers) pageOf(timer string) (bound string, page *timerPage) {
	if timer < t.head {
		return t.head, t.pages.Get(bytesOf(t.head))
	}
	if timer < t.recent {
		if page := t.pages.Get(bytesOf(t.recent)); page != nil && page.timers[0] <= timer {
			return t.recent, page
		}
	}
	return t.seek(successor(timer))
}

func (t *Timers) timer(time int64, key []byte) string {
	s := t.pages.space.store
	s.key = append(record.AppendInt(s.key[:0], time), key...)
	return string(s.key)
}

func readTimer(timer string) (time int64, key []byte) {
	r := record.NewReader(bytesOf(timer))
	return r.Int(), r.Rest()
}

// Add registers a timer.
func (t *Timers) Add(time int64, key []byte) {
	timer := t.timer(time, key)
	bound, page := t.pageOf(timer)
	at := 0
	switch {
	case page == nil:
		bound = lastPage
	case timer > page.timers[len(page.timers)-1]:
		at = len(page.timers)
	default:
		var held bool
		at, held = slices.BinarySearch(page.timers, timer)
		if held {
			return
		}
	}
	page, _ = t.pages.Upsert(bytesOf(bound))
	page.timers = slices.Insert(page.timers, at, timer)
	page.size += len(timer)
	if t.head == "" || time < t.next {
		t.head = cmp.Or(t.head, bound)
		t.next = time
	}
	t.recent = bound
	if page.size > maxPage && len(page.timers) > 1 {
		t.split(bound, page, at)
	}
}

// split moves a page's first timers to a new one. Where the last was added
// near the end, the next will probably follow it, so the new page is left full.
func (t *Timers) split(bound string, page *timerPage, added int) {
	cut := max(added, len(page.timers)/2)
	lowerBound := separator(page.timers[cut-1], page.timers[cut])
	lower, _ := t.pages.Upsert(bytesOf(lowerBound))
	for _, timer := range page.timers[:cut] {
		lower.size += len(timer)
	}
	lower.timers = slices.Clone(page.timers[:cut])
	page.timers = slices.Delete(page.timers, 0, cut)
	page.size -= lower.size
	if t.head == bound {
		t.head = lowerBound
	}
}

// separator returns the shortest prefix of high that is above low. A timer may
// have megabytes, and each part of a large page repeats the page's key.
func separator(low, high string) string {
	shared := 0
	for shared < len(low) && low[shared] == high[shared] {
		shared++
	}
	return strings.Clone(high[:shared+1])
}

// Remove cancels a timer, if it is registered.
func (t *Timers) Remove(time int64, key []byte) {
	timer := t.timer(time, key)
	if bound, page := t.pageOf(timer); page != nil {
		if at, held := slices.BinarySearch(page.timers, timer); held {
			t.take(bound, at)
		}
	}
}

// take removes a timer from a page, and returns it.
func (t *Timers) take(bound string, at int) (timer string, ok bool) {
	page := t.pages.Edit(bytesOf(bound))
	if page == nil {
		return "", false // The store has failed.
	}
	timer = page.timers[at]
	page.size -= len(timer)
	if at == 0 {
		page.timers[0] = ""
		page.timers = page.timers[1:]
	} else {
		page.timers = slices.Delete(page.timers, at, at+1)
	}
	switch {
	case len(page.timers) == 0:
		t.pages.Delete(bytesOf(bound))
		if bound == t.head {
			t.moveHead(bound)
		}
	case bound == t.head:
		t.next, _ = readTimer(page.timers[0])
	}
	return timer, true
}

// Pop removes and returns the earliest timer, if its time is at most through.
// The key may be kept but not modified.
func (t *Timers) Pop(through int64) (time int64, key []byte, ok bool) {
	if t.head == "" || t.next > through || t.pages.space.store.err != nil {
		return 0, nil, false
	}
	timer, ok := t.take(t.head, 0)
	time, key = readTimer(timer)
	return time, key, ok
}

// timerCodec writes each timer behind its length.
type timerCodec struct{}

func (timerCodec) Append(dst []byte, page *timerPage) []byte {
	for _, timer := range page.timers {
		dst = record.AppendBytes(dst, bytesOf(timer))
	}
	return dst
}

// Decode leaves a timer in the page even if it fails, since no page may be empty.
func (timerCodec) Decode(src []byte, page *timerPage) error {
	r := record.NewReader(src)
	for more := true; more; more = r.More() {
		timer := string(r.Bytes())
		page.timers = append(page.timers, timer)
		page.size += len(timer)
	}
	return r.Err()
}

func (timerCodec) Size(page *timerPage) int {
	return int(unsafe.Sizeof(*page)) + cap(page.timers)*int(unsafe.Sizeof("")) + page.size*5/4
}
