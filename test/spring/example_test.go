package spring_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// TestExample takes the steps of the example's README.
func TestExample(t *testing.T) {
	node := harness.StartNode(t)
	put := func(content string) {
		cmd := node.Command("config", "put", "greeter.yaml")
		cmd.Stdin = strings.NewReader(content)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	put("greeting: Good morning\n")
	first, consumer := launch(t, "provider", node.Addr()), launch(t, "consumer", node.Addr())
	first.waitStarted(t)
	consumer.waitStarted(t)
	call := func() string {
		answer, err := consumer.call(t.Context())
		require.NoError(t, err)
		return answer
	}
	awaitAnswer := func(want string) {
		harness.Eventually(t, want, func() error { return harness.Same([]string{call()}, []string{want}) })
	}
	require.Equal(t, "Good morning from "+first.addr, call())

	put("greeting: Good evening\n")
	awaitAnswer("Good evening from " + first.addr)

	second := launch(t, "provider", node.Addr())
	second.waitStarted(t)
	awaitAnswer("Good evening from " + second.addr)

	node.Run("drain", service, first.addr)
	first.Kill()
	for range 10 {
		require.Equal(t, "Good evening from "+second.addr, call())
	}
}
