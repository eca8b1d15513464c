package push

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// Most of what a push costs is its write. So once there are more than overloadAt
// pushes a second for each core, a client that was written to waits for batchDelay,
// and gets all that came meanwhile in one write.
const (
	overloadAt = 5000
	batchDelay = 50 * time.Millisecond
	// countFor is the period in which pushes are counted.
	countFor = 250 * time.Millisecond
)

// Senders are the goroutines that many outboxes share. One that takes a round
// leaves a spare ready to run, so a client that holds its sender up delays nobody
// else, while a change for a thousand clients that keep up needs only a few.
//
// An outbox gathers keys while it waits for its turn. So the busier the node, the
// more pushes share a write. The zero value is ready, and has no goroutine when idle.
type Senders struct {
	mu     sync.Mutex
	rounds queue[outbox]
	spare  bool // A sender has been started and has not run yet.

	counting   time.Time
	count      int
	overloaded bool // In the period before.

	delayed queue[delayedOutbox]
	timer   *time.Timer // It is set while any outbox is delayed.
}

type outbox interface {
	round()
	resume()
}

func (c *Senders) schedule(o outbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rounds.add(o)
	c.keepSpare()
}

func (c *Senders) keepSpare() {
	if !c.spare && c.rounds.len() > 0 {
		c.spare = true
		go c.work()
	}
}

func (c *Senders) work() {
	c.mu.Lock()
	c.spare = false
	for c.rounds.len() > 0 {
		o := c.rounds.take()
		c.keepSpare()
		c.mu.Unlock()
		o.round()
		c.mu.Lock()
	}
	c.mu.Unlock()
}

// countPushes counts those of a round, and reports whether its outbox should be delayed.
func (c *Senders) countPushes(pushes int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if passed := time.Since(c.counting); passed >= countFor {
		c.overloaded = float64(c.count) > passed.Seconds()*float64(overloadAt*runtime.GOMAXPROCS(0))
		c.counting, c.count = time.Now(), 0
	}
	c.count += pushes
	return c.overloaded && pushes < window
}

type delayedOutbox struct {
	outbox
	until time.Time
}

func (c *Senders) delay(o outbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delayed.add(delayedOutbox{o, time.Now().Add(batchDelay)})
	if c.timer == nil {
		c.timer = time.AfterFunc(batchDelay, c.wake)
	}
}

func (c *Senders) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.delayed.len() > 0 {
		if left := time.Until(c.delayed.first().until); left > 0 {
			c.timer.Reset(max(left, batchDelay/16))
			return
		}
		r := c.delayed.take()
		c.mu.Unlock()
		r.resume()
		c.mu.Lock()
	}
	c.timer = nil
}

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
