package listen

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice/timeslicetest"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/config"
)

func TestPollsPassWhileListenersAreListedAndNoneIsMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients = 10_000
		hub := NewHub(config.NewStore(durabletest.NewLog(), config.Limits{}, nil), peertest.NewNetwork().Join("n1"), nil)
		watches := []Watch{{Key: config.Key{Namespace: "public", Group: "G", DataID: "common"}}}
		// A long poll is open, or was answered and is about to be made again.
		open := make([]*session, clients)
		toggle := func(n int) {
			if s := open[n]; s != nil {
				s.close(Polled)
				open[n] = nil
				return
			}
			hub.Connect("", nil)
			open[n] = hub.sessionOf("")
			identity := config.Identity{IP: fmt.Sprintf("127.1.%d.%d", n/256, n%256)}
			_, err := open[n].listen(t.Context(), Client{Reader: config.Reader{Identity: identity}}, watches)
			require.NoError(t, err)
		}
		for n := range clients + clients/2 {
			toggle(n % clients)
		}
		turn := 0
		churn := func() {
			for range 50 {
				turn++
				toggle(turn * 7919 % clients)
			}
		}

		found := map[string]bool{}
		timeslicetest.RequireTurns(t, clients, func() {
			evidence, _ := hub.gather(t.Context(), Query{Keys: []config.Key{watches[0].Key}})
			for _, e := range evidence {
				found[e.Client] = true
			}
		}, churn)
		require.Equal(t, clients, len(found))
		timeslicetest.RequireTurns(t, clients/2, func() { hub.gather(t.Context(), Query{IP: "127.1.0.1"}) }, churn)
	})
}
