package spring_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// TestExample takes the steps of the example's README, with every setting of Spring
// at its default, and replaces the provider under 20 calls a second.
func TestExample(t *testing.T) {
	node := harness.StartNode(t)
	launch := func(name string) *app { return example{}.launch(t, name, harness.IP(), node.Addr()) }
	put := func(content string) {
		cmd := node.Command("config", "put", "greeter.yaml")
		cmd.Stdin = strings.NewReader(content)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	put("greeting: Good morning\n")
	first, consumer := launch("provider"), launch("consumer")
	first.waitStarted(t)
	consumer.waitStarted(t)
	call := func() string {
		answer, err := consumer.get(t.Context(), "/call")
		require.NoError(t, err)
		return answer
	}
	awaitAnswer := func(want string) {
		harness.Eventually(t, want, func() error { return harness.Same([]string{call()}, []string{want}) })
	}
	require.Equal(t, "Good morning from "+first.addr, call())

	put("greeting: Good evening\n")
	awaitAnswer("Good evening from " + first.addr)

	calls := startTraffic(t, consumer, time.Second/20, "/call")
	second := launch("provider")
	second.waitStarted(t)
	// Spring has just read the list, so this is the moment at which it keeps it longest.
	calls.awaitAnswer(t, second)

	start := time.Now()
	said := node.TryRun("drain", service, first.addr)
	require.Zero(t, said.Code, "%s%s", said.Stdout, said.Stderr)
	safe := time.Now()
	first.Terminate()
	time.Sleep(max(2*time.Second, time.Until(start.Add(frameworkCache))))

	all := calls.since(time.Time{})
	failures := failuresOf(all)
	t.Logf("%d of %d calls failed; the drain took %v and said:\n%s%s", len(failures), len(all), safe.Sub(start), said.Stderr, said.Stdout)
	require.Zero(t, len(failures), "failed calls")
	// Spring serves on for 10 s after SIGTERM, which must not be what spares the calls.
	require.False(t, answered(first, calls.since(safe)), "it was called after the drain had returned")
	require.True(t, answered(second, calls.since(safe)))
	require.Contains(t, said.Stderr, "Spring Cloud", "it says whom it waits for")
}
