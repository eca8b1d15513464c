package spring_test

import (
	"errors"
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
	put := func(content string) { centre{node, t}.put("greeter.yaml", content) }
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

// TestExampleWithTheStarter installs the starter as a user does, and stops a provider behind the gateway by SIGTERM alone.
func TestExampleWithTheStarter(t *testing.T) {
	node := harness.StartNode(t)
	launch := func(name string) *app { return example{starter: true}.launch(t, name, harness.IP(), node.Addr()) }
	first, second, gateway := launch("provider"), launch("provider"), launch("gateway")
	for _, a := range []*app{first, second, gateway} {
		a.waitStarted(t)
	}
	harness.Eventually(t, "a provider to be listed", func() error {
		_, err := gateway.get(t.Context(), "/greeting")
		return err
	})
	calls := startTraffic(t, gateway, time.Second/20, "/greeting")
	calls.awaitAnswer(t, first)
	calls.awaitAnswer(t, second)

	first.Terminate()
	stopped := time.Now()
	harness.Eventually(t, "twenty more calls", func() error {
		if len(calls.since(stopped)) < 20 {
			return errors.New("there are fewer")
		}
		return nil
	})
	require.Empty(t, failuresOf(calls.since(time.Time{})))
}
