// Package spare keeps large lists between their uses, so that they do not
// hasten the next collection. Those that go unused are collected.
package spare

import "sync"

// Lists is a pool of slices. Its zero value is ready, and it is safe for concurrent use.
type Lists[T any] struct{ pool sync.Pool }

// Take returns an empty list with room for at least n.
func (l *Lists[T]) Take(n int) []T {
	// A small use gets no large list, which it would keep from being collected.
	if n >= worthKeeping {
		if list, ok := l.pool.Get().(*[]T); ok && cap(*list) >= n && cap(*list) <= 4*n {
			return *list
		}
		n += n / 4
	}
	return make([]T, 0, n)
}

// Give takes back a list, which its owner must not use again.
func (l *Lists[T]) Give(list []T) {
	if cap(list) >= worthKeeping {
		clear(list)
		list = list[:0]
		l.pool.Put(&list)
	}
}

const worthKeeping = 256
