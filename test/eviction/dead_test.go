package eviction

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const (
	// acquaintance is long enough for a probe of a new instance and its next beat.
	acquaintance = 7 * time.Second
	// vigil outlasts the 30 s after which silence removes an instance.
	vigil = 35 * time.Second
)

// The simulation checks the 35 s. Here the time is only logged, since a starved
// machine stretches it; a hold would last far beyond the tests' patience.
func TestTheDeadGoFromBesideNewInstances(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		by    protocol
		count int
		end   func(firewall, app)
		cause string
	}{
		"five die with their hosts":    {connection, 5, firewall.killHost, "host-lost"},
		"five 1.x pods are deleted":    {beats, 5, firewall.killHost, "host-lost"},
		"three freeze with open ports": {connection, 3, func(_ firewall, a app) { a.Freeze() }, "process-frozen"},
		"three of 1.x freeze":          {beats, 3, func(_ firewall, a app) { a.Freeze() }, "process-frozen"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, wall := harness.StartNode(t), newFirewall(t)
			old := startApps(t, n, c.by, c.count)
			time.Sleep(acquaintance)
			for _, a := range old {
				c.end(wall, a)
			}
			died := time.Now()
			n.WaitHealthy("orders", addrs(startApps(t, n, c.by, 2)...)...)
			t.Log("callers had the dead for", time.Since(died))

			explanation := n.Run("explain", "orders")
			require.Contains(t, explanation, "Diagnosis: "+c.cause)
			require.NotContains(t, explanation, "Diagnosis: network")
		})
	}
}

func TestAReplicaThatIsReplacedAgainAndAgainLeavesNoDead(t *testing.T) {
	t.Parallel()
	n, wall := harness.StartNode(t), newFirewall(t)
	replica := startApps(t, n, beats, 1)[0]
	for range 6 {
		time.Sleep(6 * time.Second)
		wall.killHost(replica)
		replica = startApps(t, n, beats, 1)[0]
	}
	n.WaitHealthy("orders", replica.Addr)
}

func TestRunningInstancesAreHeldBehindAFirewall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, with string }{
		"that lets probes through":           {},
		"that drops probes":                  {before: "drop"},
		"that rejects probes":                {before: "reject"},
		"that resets probes":                 {before: "reject with tcp reset"},
		"that begins to reject them as well": {with: "reject"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, wall := harness.StartNode(t), newFirewall(t)
			hosts := []string{harness.IP(), harness.IP(), harness.IP()}
			if c.before != "" {
				wall.stopProbes(c.before, hosts...)
			}
			var apps []app
			for _, ip := range hosts {
				apps = append(apps, startApp(t, n, beats, ip))
			}
			n.WaitRegistered("orders", providers(apps...)...)
			time.Sleep(acquaintance)

			if c.with != "" {
				wall.stopProbes(c.with, hosts...)
			}
			wall.stopBeats(hosts...)
			for end := time.Now().Add(vigil); time.Now().Before(end); time.Sleep(time.Second) {
				requireHealthy(t, harness.Cluster{n}, providers(apps...)...)
			}
			require.Contains(t, n.Run("explain", "orders"), "Diagnosis: network")
		})
	}
}

func TestExplainKeepsTheCauseOfItsTime(t *testing.T) {
	t.Parallel()
	n, wall := harness.StartNode(t), newFirewall(t)
	apps := startApps(t, n, beats, 2)
	died, silent := apps[0], apps[1]
	time.Sleep(acquaintance)
	died.Kill()
	wall.stopBeats(silent.IP, died.IP)
	harness.Eventually(t, "both to be removed", func() error {
		removed := timeline(t, n, "removed")
		return errors.Join(contains(removed, died.Addr), contains(removed, silent.Addr))
	})

	silent.Kill()
	startApp(t, n, beats, died.IP) // It listens, and is not heard.
	harness.Eventually(t, "the port to open", func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", died.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	require.Contains(t, n.Run("explain", died.Addr), "Diagnosis: process-died")
	require.Contains(t, n.Run("explain", silent.Addr), "Diagnosis: beats-stopped")
	harness.Eventually(t, "explain to show the present", func() error {
		return contains(n.Run("explain", died.Addr), "At present, which may differ from then: a probe of "+died.Addr+" gives responded")
	})
}
