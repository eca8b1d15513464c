package push

import "slices"

// A queue is first in, first out. It reuses its memory, since a push should allocate little.
type queue[T any] struct {
	items []T
	taken int
}

func (q *queue[T]) len() int { return len(q.items) - q.taken }

func (q *queue[T]) add(item T) { q.items = append(q.items, item) }

func (q *queue[T]) first() T { return q.items[q.taken] }

func (q *queue[T]) take() T {
	item := q.first()
	q.taken++
	if q.taken >= q.len() {
		q.items, q.taken = slices.Delete(q.items, 0, q.taken), 0
	}
	return item
}
