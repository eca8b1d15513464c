package push

import (
	"runtime"
	"sync"
	"time"
)

// Most of what a push costs is its write. So once there are more than swampedAt
// pushes a second for each core, a client that was written to waits for restFor,
// and gets all that came meanwhile in one write.
const (
	swampedAt = 5000
	restFor   = 50 * time.Millisecond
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
	wasSwamped bool // In the period before.

	resting queue[rest]
	alarm   *time.Timer // It is set while any outbox rests.
}

type outbox interface {
	round()
	resume()
}

func (c *Senders) order(o outbox) {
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

// swamped counts the pushes of a round, and reports whether its outbox should rest.
func (c *Senders) swamped(pushes int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if passed := time.Since(c.counting); passed >= countFor {
		c.wasSwamped = float64(c.count) > passed.Seconds()*float64(swampedAt*runtime.GOMAXPROCS(0))
		c.counting, c.count = time.Now(), 0
	}
	c.count += pushes
	return c.wasSwamped && pushes < window
}

type rest struct {
	outbox
	until time.Time
}

func (c *Senders) rest(o outbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resting.add(rest{o, time.Now().Add(restFor)}); c.alarm == nil {
		c.alarm = time.AfterFunc(restFor, c.wake)
	}
}

func (c *Senders) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.resting.len() > 0 {
		if left := time.Until(c.resting.first().until); left > 0 {
			c.alarm.Reset(max(left, restFor/16))
			return
		}
		r := c.resting.take()
		c.mu.Unlock()
		r.resume()
		c.mu.Lock()
	}
	c.alarm = nil
}
