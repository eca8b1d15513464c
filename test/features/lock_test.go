package features_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestLockHasOneHolderAcrossNodesAndRestarts(t *testing.T) {
	t.Parallel()
	java, nodes := startJVM(t), harness.StartCluster(t, 3, harness.WithAuth())
	yes, no := []string{"true"}, []string{"false"}
	const tenMinutes = "600000"
	for i, name := range []string{"a", "b", "c"} {
		java.do("set", name, "serverAddr="+nodes[i].Addr(), "username="+harness.AdminUser, "password="+harness.AdminPassword)
		require.Equal(t, no, java.do("unlock", name, "job"))
	}

	for round := range 20 {
		require.Equal(t, []string{"1"}, java.do("race", "a", fmt.Sprint("round-", round), "a", "b", "c", "a", "b", "c"))
	}

	require.Equal(t, yes, java.do("lock", "a", "brief", "1500"))
	java.await(yes, "lock", "b", "brief", tenMinutes)

	require.Equal(t, yes, java.do("lock", "a", "job", tenMinutes))
	java.do("set", "stranger", "serverAddr="+nodes[1].Addr())
	harness.Eventually(t, "the refusal of a client without a login", func() error {
		_, err := java.try("unlock", "stranger", "job")
		require.Error(t, err)
		return contains(err.Error(), "ErrCode:403")
	})
	nodes.Kill()
	nodes[1:].Start()
	require.Equal(t, no, java.do("lock", "b", "job", tenMinutes))
	require.Equal(t, yes, java.do("unlock", "c", "job"))
	require.Equal(t, yes, java.do("lock", "b", "job", tenMinutes))
}
