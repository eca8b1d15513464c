package eviction

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestADrainOutlastsAReconnectBehindAFirewall(t *testing.T) {
	t.Parallel()
	for _, verdict := range []string{"drop", "reject"} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			n, p := harness.StartNode(t), providerAt(harness.IP())
			newFirewall(t).stopProbes(verdict, p.IP)
			client := gosdk.Naming(t, []string{n.Addr()})
			gosdk.Register(t, client, "orders", p)
			time.Sleep(acquaintance)
			n.Run("drain", "orders", p.Addr, "--force")

			client.CloseClient()
			time.Sleep(3 * time.Second)
			gosdk.Register(t, gosdk.Naming(t, []string{n.Addr()}), "orders", p)
			for range 10 {
				time.Sleep(time.Second)
				requireHealthy(t, harness.Cluster{n})
			}
			n.Run("undrain", p.IP)
			n.WaitHealthy("orders", p.Addr)
		})
	}
}

func TestANewProcessOnADrainedHostThatDiedStartsClean(t *testing.T) {
	t.Parallel()
	for _, by := range []protocol{beats, connection} {
		t.Run(string(by), func(t *testing.T) {
			t.Parallel()
			n, wall := harness.StartNode(t), newFirewall(t)
			old := startApp(t, n, by, harness.IP())
			n.WaitRegistered("orders", old.Provider) // A poll of the list would make the drain wait.
			n.Run("drain", "orders", old.Addr, "--force")
			time.Sleep(acquaintance)
			wall.killHost(old)
			time.Sleep(vigil)
			old.Kill()

			// The host is reachable once the new process runs, so no probe is ever refused.
			startApp(t, n, by, old.IP)
			time.Sleep(3 * time.Second)
			wall.lift()
			n.WaitHealthy("orders", old.Addr)
		})
	}
}

func contains(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("no %q in:\n%s", part, text)
	}
	return nil
}
