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
	rounds []func()
	spare  bool // A courier has been started and has not run yet.
}

func (c *Couriers) order(round func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rounds = append(c.rounds, round)
	c.keepSpare()
}

func (c *Couriers) keepSpare() {
	if !c.spare && len(c.rounds) > 0 {
		c.spare = true
		go c.work()
	}
}

func (c *Couriers) work() {
	c.mu.Lock()
	c.spare = false
	for len(c.rounds) > 0 {
		round := c.rounds[0]
		c.rounds[0], c.rounds = nil, c.rounds[1:]
		c.keepSpare()
		c.mu.Unlock()
		round()
		c.mu.Lock()
	}
	c.mu.Unlock()
}
