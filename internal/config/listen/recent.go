package listen

import (
	"iter"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	// generationBytes bounds a recent to about twice as much memory.
	generationBytes = 32 << 20
	// noteBytes is about what a note costs besides its names.
	noteBytes = 300
)

type note[V any] struct {
	value V
	at    time.Time
}

// generation holds notes by config and client identity.
type generation[V any] map[config.Key]map[string]note[V]

// recent remembers one note per config and client for a while. Notes live in
// two generations, so that forgetting costs nothing.
type recent[V any] struct {
	lifetime   time.Duration
	young, old generation[V]
	born       time.Time
	size       int
}

func (r *recent[V]) put(key config.Key, client string, value V) {
	if r.young == nil || r.size >= generationBytes {
		r.turn()
	}
	notes := r.young[key]
	if notes == nil {
		notes = map[string]note[V]{}
		r.young[key] = notes
	}
	before := len(notes)
	notes[client] = note[V]{value: value, at: time.Now()}
	if len(notes) > before {
		r.size += noteBytes + len(client) + len(key.DataID) + len(key.Group) + len(key.Namespace)
	}
}

func (r *recent[V]) drop(key config.Key, client string) {
	delete(r.young[key], client)
	delete(r.old[key], client)
}

// of yields the notes on a config by client. It spends.
func (r *recent[V]) of(key config.Key, p *timeslice.Pacer) iter.Seq2[string, note[V]] {
	return func(yield func(string, note[V]) bool) {
		old, young, now := r.old, r.young, time.Now()
		for i, notes := range []generation[V]{old, young} {
			for client, n := range notes[key] {
				_, renewed := young[key][client]
				if (i == 1 || !renewed) && now.Sub(n.at) <= r.lifetime && !yield(client, n) {
					return
				}
				p.Spend(1)
			}
		}
	}
}

func (r *recent[V]) expire() {
	if time.Since(r.born) > r.lifetime {
		r.turn()
	}
}

func (r *recent[V]) turn() {
	r.old, r.young, r.born, r.size = r.young, generation[V]{}, time.Now(), 0
}
