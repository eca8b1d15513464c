package h2

// answerAllowance is how many bytes of answers may wait on a connection before
// the next one draws on the Budget. A client that makes one call at a time
// therefore never does.
const answerAllowance = 256 << 10

// A reservation is what an answer holds until it is sent or given up.
type reservation struct {
	size int
	// parts are pinned in the Budget, to which they added drawn bytes.
	parts [][]byte
	drawn int
}

// A pin counts the answers that wait with one part, since a list that many
// share takes its memory once.
type pin struct{ answers, size int }

// reserve reports whether an answer may wait for the client to read it. One
// connection gets half of the budget at most, so it cannot keep the others out.
func (a *account) reserve(message [][]byte) (reservation, bool) {
	c := reservation{size: sizeOf(message)}
	if a.answers > answerAllowance && c.size > callCost {
		drawn, ok := a.budget.pin(message, a.budget.limit/2-a.answersDrawn)
		if !ok {
			return reservation{}, false
		}
		c.parts, c.drawn = message, drawn
	}
	a.answers, a.answersDrawn = a.answers+c.size, a.answersDrawn+c.drawn
	return c, true
}

func (a *account) settle(c reservation) {
	a.answers, a.answersDrawn = a.answers-c.size, a.answersDrawn-c.drawn
	if c.parts != nil {
		a.budget.mu.Lock()
		defer a.budget.mu.Unlock()
		a.budget.count(c.parts, -1)
	}
}

// pin counts the parts of an answer, unless they add more than most bytes or pass the limit.
func (b *Budget) pin(parts [][]byte, most int) (added int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.answers
	b.count(parts, 1)
	added = b.answers - before
	if added > most || b.answers > b.limit {
		b.count(parts, -1)
		b.refused()
		return 0, false
	}
	return added, true
}

func (b *Budget) count(parts [][]byte, answers int) {
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		p, known := b.pins[&part[0]]
		if !known {
			p.size = len(part)
			b.answers += p.size
		}
		p.answers += answers
		if p.answers > 0 {
			b.pins[&part[0]] = p
		} else {
			delete(b.pins, &part[0])
			b.answers -= p.size
		}
	}
}

func sizeOf(message [][]byte) (size int) {
	for _, part := range message {
		size += len(part)
	}
	return size
}
