package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cli"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// output is what a command has printed so far.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, want string) {
	t.Helper()
	eventually(t, func() bool { return strings.Contains(o.String(), want) })
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

// result is how a command ended.
type result struct {
	code     int
	out, err string
}

// rollcall runs a command to its end.
func rollcall(t *testing.T, stdin string, args ...string) result {
	var out, err output
	code := cli.Run(t.Context(), args, strings.NewReader(stdin), &out, &err)
	return result{code, out.String(), err.String()}
}

// against runs a command against a node.
func against(t *testing.T, n *nodetest.Node, args ...string) result {
	return rollcall(t, "", append(args, "--server", n.URL())...)
}

// succeed runs a command against a node and returns what it printed.
func succeed(t *testing.T, n *nodetest.Node, args ...string) string {
	t.Helper()
	r := against(t, n, args...)
	require.Zero(t, r.code, "%v: %s%s", args, r.out, r.err)
	return r.out
}

// decode runs a command with --json.
func decode[T any](t *testing.T, n *nodetest.Node, args ...string) (answer T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(succeed(t, n, append(args, "--json")...)), &answer))
	return answer
}

// launch starts a command. interrupt ends it as a signal does, and returns its exit code.
func launch(t *testing.T, args ...string) (printed *output, interrupt func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	printed, code := new(output), make(chan int, 1)
	go func() { code <- cli.Run(ctx, args, strings.NewReader(""), printed, printed) }()
	interrupt = sync.OnceValue(func() int { cancel(); return <-code })
	t.Cleanup(func() { interrupt() })
	return printed, interrupt
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		args    []string
		code    int
		printed string
	}{
		{nil, 0, "Usage: rollcall <command>"},
		{[]string{"serve", "--help"}, 0, "ROLLCALL_DATA_DIR"},
		{[]string{"version"}, 0, " go1."},
		{[]string{"timelime"}, 2, `did you mean "timeline"`},
		{[]string{"timeline", "--since", "yesterday"}, 2, "--since"},
		{[]string{"timeline", "--server", nodetest.Address()}, 1, "no answer from 127."},
		{[]string{"serve", "--listen", "8848"}, 1, "--listen must be HOST:PORT"},
	} {
		r := rollcall(t, "", c.args...)
		require.Equal(t, c.code, r.code, "%v", c.args)
		require.Contains(t, r.out+r.err, c.printed)
	}
}

func TestServePrintsItsAddressesAndStopsCleanly(t *testing.T) {
	address, dir := nodetest.Address(), t.TempDir()
	log, interrupt := launch(t, "serve", "--listen", address, "--data-dir", dir, "--log-format", "json")
	log.await(t, `"msg":"ready"`)
	require.Contains(t, log.String(), `"http":"`+address+`"`)

	second := rollcall(t, "", "serve", "--listen", nodetest.Address(), "--data-dir", dir)
	require.Equal(t, 1, second.code)
	require.Contains(t, second.err, dir)

	require.Zero(t, interrupt())
	require.Contains(t, log.String(), `"msg":"node-stopped"`)
}
