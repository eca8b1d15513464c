package cluster

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// requireSteppedDown requires of a running old member what must hold once it has met its successor.
func requireSteppedDown(t *testing.T, old *harness.Node) {
	t.Helper()
	harness.Eventually(t, old.IP+" to say why it serves nothing", func() error {
		if result := old.TryRun("cluster", "status", "--check"); !strings.Contains(result.Stdout, "has taken the place") {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
	require.Error(t, old.Ready())
	require.ErrorContains(t, old.Publish("limit", "from the old side"), "has taken the place")
	require.Contains(t, old.TryRun("namespace", "create", "old-side").Stderr, "has taken the place")
}

func TestOldMembersStepDownForTheirSuccessor(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(n *harness.Node, backup string){
		"recover": func(n *harness.Node, _ string) { n.Run("cluster", "recover", "--data-dir", n.DataDir) },
		"restore": func(n *harness.Node, backup string) {
			n.DataDir += "-restored"
			n.Run("restore", backup, "--data-dir", n.DataDir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3)
			survivor, old, backup := c[0], c[1:], filepath.Join(t.TempDir(), "backup")
			publish(t, survivor, "limit", "10")
			survivor.Run("backup", backup)
			survivor.Kill()
			publish(t, old[0], "theirs", "only the old members have this")
			awaitConfig(t, old[1], "theirs", "only the old members have this")
			old.Kill()
			replace(survivor, backup)
			survivor.Start()
			publish(t, survivor, "limit", "20")

			for _, n := range old {
				n.Launch()
			}
			for _, n := range old {
				requireSteppedDown(t, n)
			}
			survivor.Kill()
			for _, n := range old {
				n.Kill()
				n.Launch()
			}
			for _, n := range old {
				requireSteppedDown(t, n)
			}

			// Their data is kept, and can be had.
			old[0].Run("backup", "--allow-stale", backup+"-old")
			salvage := harness.NewNode(t)
			salvage.Run("restore", backup+"-old", "--data-dir", salvage.DataDir)
			salvage.Start()
			awaitConfig(t, salvage, "theirs", "only the old members have this")

			survivor.Start()
			for _, n := range old {
				n.Kill()
				n.DataDir += "-empty"
				n.Start()
				awaitConfig(t, n, "limit", "20")
			}
			awaitWell(t, c)
		})
	}
}
