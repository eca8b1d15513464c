package push

import "sync"

// Couriers are the goroutines that many outboxes share. One that takes a round
// leaves a spare ready to run, so a client that holds its courier up delays nobody
// else, while a change for a thousand clients that keep up needs only a few.
//
// An outbox gathers keys while it waits for its turn. So the busier the node, the
// more pushes share a write. The zero value is ready, and has no goroutine when idle.
type Couriers struct {
	mu     sync.Mutex
	rounds queue[outbox]
	spare  bool // A courier has been started and has not run yet.
}

type outbox interface{ round() }

func (c *Couriers) order(o outbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rounds.add(o)
	c.keepSpare()
}

func (c *Couriers) keepSpare() {
	if !c.spare && c.rounds.len() > 0 {
		c.spare = true
		go c.work()
	}
}

func (c *Couriers) work() {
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
