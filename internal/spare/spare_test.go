package spare_test

import (
	"slices"
	"testing"

	"github.com/mullion/mullion/internal/spare"
)

func TestListsComeEmptyAndNearTheSizeThatWasAskedFor(t *testing.T) {
	var lists spare.Lists[*int]
	for _, n := range []int{0, 1000, 1000, 900, 5000, 5000, 300, 3, 1000} {
		list := lists.Take(n)
		if len(list) != 0 || cap(list) < n || cap(list) > 4*n {
			t.Fatalf("a list for %d has length %d and room for %d", n, len(list), cap(list))
		}
		if slices.ContainsFunc(list[:cap(list)], func(p *int) bool { return p != nil }) {
			t.Fatalf("a list for %d keeps an earlier element alive", n)
		}
		for range n {
			list = append(list, new(int))
		}
		lists.Give(list)
	}
}
