package h2

import (
	"container/list"
	"sync"
)

const (
	// allowance is what a connection may hold without drawing on the Budget, so
	// that ordinary calls get through whatever others do.
	allowance = 32 << 10
	// callCost is about what an open call and a small answer take, and
	// detachedCost what a goroutine adds.
	callCost     = 1 << 10
	detachedCost = 8 << 10
)

// A Budget bounds what the calls of all connections hold, above all messages
// that are half received. A message must be read before its sender is known,
// since the token is inside, so strangers have a budget apart: when that runs
// out, the one who has drawn on it for longest loses the connection. Stalling
// therefore keeps nobody out. A trusted client's message is refused instead, and
// only for what other trusted clients hold. Answers that pile up unread have a
// third budget, so they cost nobody an upload.
type Budget struct {
	limit   int
	refused func()

	mu                 sync.Mutex
	trusted, strangers int
	// debtors are the *account of strangers, in the order in which they began to draw.
	debtors list.List
	// answers is the size of all pins, which are keyed by the start of their part.
	answers int
	pins    map[*byte]pin
}

// NewBudget returns a budget of limit bytes for strangers, and as much for trusted
// clients and for answers. refused is called for each call or connection that is lost.
func NewBudget(limit int, refused func()) *Budget {
	return &Budget{limit: limit, refused: refused, pins: map[*byte]pin{}}
}

// Held returns the bytes that are drawn.
func (b *Budget) Held() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trusted + b.strangers + b.answers
}

// An account is one connection's. Its methods are called under the connection's lock.
type account struct {
	budget *Budget
	abort  func()
	held   int
	// answers is the size of those that are not sent yet, and answersDrawn what they added to the budget.
	answers, answersDrawn int

	// The budget's lock guards these; trusted is written under both.
	trusted, evicted bool
	drawn            int
	place            *list.Element
}

// add counts bytes that cannot be refused, or gives bytes back.
func (a *account) add(n int) { a.change(n, false) }

// ask is add for bytes that are not held yet, and reports whether they may be.
func (a *account) ask(n int) bool { return a.change(n, true) }

func (a *account) change(n int, optional bool) bool {
	if max(a.held, a.held+n) <= allowance {
		a.held += n
		return true
	}
	b, drawn := a.budget, max(0, a.held+n-allowance)
	b.mu.Lock()
	defer b.mu.Unlock()
	if optional && a.trusted && b.trusted-a.drawn+drawn > b.limit {
		b.refused()
		return false
	}
	if !a.evicted {
		b.draw(a, drawn)
	}
	for b.strangers > b.limit {
		oldest, _ := b.debtors.Front().Value.(*account)
		b.draw(oldest, 0)
		oldest.evicted = true
		oldest.abort()
		b.refused()
	}
	if optional && a.evicted {
		return false
	}
	a.held += n
	return true
}

func (a *account) trust() {
	if a.trusted {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	drawn := a.drawn
	b.draw(a, 0)
	a.trusted = true
	b.draw(a, drawn)
}

func (b *Budget) draw(a *account, drawn int) {
	more := drawn - a.drawn
	a.drawn = drawn
	if a.trusted {
		b.trusted += more
		return
	}
	b.strangers += more
	if drawn > 0 && a.place == nil {
		a.place = b.debtors.PushBack(a)
	} else if drawn == 0 && a.place != nil {
		b.debtors.Remove(a.place)
		a.place = nil
	}
}
