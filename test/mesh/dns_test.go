package mesh_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestDig(t *testing.T) {
	t.Parallel()
	m, a, b := startMesh(t), harness.NewProvider(t), harness.NewProvider(t)
	deregister := m.register("orders", a, 1, "http")
	m.register("orders", b, 2, "http")
	dig := func(args ...string) string {
		out, err := exec.CommandContext(t.Context(), "dig", append([]string{"@" + m.ip, "-p", "8853", "+short", "+timeout=30"}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	require.ElementsMatch(t, []string{a.IP, b.IP}, strings.Fields(dig(ordersHost)))
	deregister()
	require.Equal(t, b.IP, dig("+tcp", ordersHost))
	target, found := strings.CutPrefix(dig("_http._tcp."+ordersHost, "SRV"), fmt.Sprintf("0 200 %d ", b.Port))
	require.True(t, found, target)
	require.Equal(t, b.IP, dig(target))
}
