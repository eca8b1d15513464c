package bridge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// An application that restarts deregisters its persistent instance and registers
// it again. The bridges' own deregistration must not come back as an operator's.
func TestAPersistentInstanceThatComesBackAtOnceIsKept(t *testing.T) {
	at, instance := spotOf(1), running(1)
	instance.Ephemeral = false
	for home := range 2 {
		for bridges := 1; bridges <= 2; bridges++ {
			for away := range 6 {
				w, turn := newWorld(0), 0
				var all []*pairing
				for range bridges {
					all = append(all, &pairing{agreed: map[string]agreed{}, tried: map[spot]*copying{}})
				}
				rounds := func(n int) {
					for range n {
						w.now, turn = w.now.Add(time.Second), turn+1
						w.pair(all[turn%bridges])
					}
				}
				w.servers[home].persistent[at] = instance
				rounds(6)
				delete(w.servers[home].persistent, at)
				rounds(away)
				w.servers[home].persistent[at] = instance
				rounds(10)
				for _, v := range w.servers {
					require.Contains(t, v.persistent, at, "%d bridges, away from server %d for %d rounds", bridges, home, away)
				}
				delete(w.servers[1-home].persistent, at)
				rounds(10)
				for _, v := range w.servers {
					require.Empty(t, v.persistent)
				}
			}
		}
	}
}

func (w *world) pair(p *pairing) {
	for i, actions := range p.plan(w.now, w.servers, problems{}) {
		for _, a := range actions {
			if a.verb == register {
				w.servers[i].persistent[a.at] = a.instance
			} else {
				delete(w.servers[i].persistent, a.at)
			}
			a.done(nil)
		}
	}
}
