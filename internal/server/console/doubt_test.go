package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A protocol makes a change of a given name, and returns what it was told.
type protocol struct {
	doubt, refusal string
	change         func(name string) string
}

func protocolsOf(t *testing.T, s *site) []protocol {
	const doubt, refusal = "may still take effect", "othing was changed"
	session, err := ops.Login.Do(t.Context(), s.Ops(), auth.Caller{}, ops.Body(ops.LoginRequest{Username: s.admin.Username, Password: s.admin.Password}))
	require.NoError(t, err)
	sdk, err := nacostest.Dial(t.Context(), s.GRPCAddress(), nacostest.Options{Headers: map[string]string{"accessToken": session.Token}})
	require.NoError(t, err)
	t.Cleanup(sdk.Close)
	browser := s.login(auth.FirstAdmin)
	inConsole := func(language string) func(string) string {
		return func(name string) string {
			return browser.with("Accept-Language", language, "Console-Script", "1").post("/namespaces", form("ns", name, "name", name)).body
		}
	}
	program := s.stranger().with("Authorization", "Bearer "+session.Token)
	program.base = s.URL()
	return []protocol{
		{doubt, refusal, func(name string) string { return fmt.Sprint(sdk.Publish(t.Context(), name, "x")) }},
		{doubt, refusal, func(name string) string {
			return program.send(http.MethodPost, "/nacos/v1/cs/configs?group=G&content=x&dataId="+name, "", nil).body
		}},
		{doubt, refusal, func(name string) string {
			return program.send(http.MethodPost, "/api/v1/users", "application/json", strings.NewReader(`{"name":"`+name+`","password":"`+password+`"}`)).body
		}},
		{doubt, refusal, inConsole("en")},
		{"仍可能生效", "未做任何变更", inConsole("zh")},
	}
}

// tryAll returns the names of the changes that were called doubtful, and of those that were refused.
func tryAll(protocols []protocol, prefix string) (doubtful, refused []string) {
	answers := make([]string, len(protocols))
	var calls sync.WaitGroup
	for i, d := range protocols {
		calls.Go(func() { answers[i] = d.change(fmt.Sprint(prefix, i)) })
	}
	calls.Wait()
	for i, d := range protocols {
		if strings.Contains(answers[i], d.doubt) {
			doubtful = append(doubtful, fmt.Sprint(prefix, i))
		} else if strings.Contains(answers[i], d.refusal) {
			refused = append(refused, fmt.Sprint(prefix, i))
		}
	}
	return doubtful, refused
}

func TestEveryProtocolSaysWhetherAChangeMayStillTakeEffect(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("on"))
	// On a starved machine the leader may give up before a call has reached its log.
	for round := 0; ; round++ {
		require.Less(t, round, 5, "some protocol never called a change doubtful")
		at := -1
		require.Eventually(t, func() bool {
			status, err := ops.ClusterStatus.Do(t.Context(), nodes[0].Ops(), siteOf(t, nodes[0]).admin, ops.Verification{})
			at = slices.IndexFunc(nodes, func(n *nodetest.Node) bool { return n.HTTPAddress() == status.Leader })
			return err == nil && at >= 0
		}, time.Minute, 50*time.Millisecond)
		leader, follower := siteOf(t, nodes[at]), nodes[1-at]
		protocols := protocolsOf(t, leader)
		require.NoError(t, follower.Stop())
		doubtful, _ := tryAll(protocols, fmt.Sprintf("early%d-", round))
		late, refused := tryAll(protocols, fmt.Sprintf("late%d-", round))
		require.Empty(t, late)
		require.Len(t, refused, len(protocols))

		follower.Restart()
		require.Eventually(t, func() bool { return protocols[0].change("after") == "<nil>" }, time.Minute, 50*time.Millisecond)
		page, err := ops.ReadTimeline.Do(t.Context(), leader.Ops(), leader.admin, ops.TimelineQuery{Limit: ops.MaxEvents})
		require.NoError(t, err)
		records := func(name string) int {
			return len(slices.DeleteFunc(slices.Clone(page.Events), func(e timeline.Event) bool {
				return e.Actor != auth.FirstAdmin || !strings.Contains(e.DataID+e.Namespace+e.Text, name)
			}))
		}
		for _, name := range refused {
			require.Zero(t, records(name), name)
		}
		// Of two nodes only the one with the longer log can lead, so all that was in doubt has taken effect.
		for _, name := range doubtful {
			require.Equal(t, 1, records(name), name)
		}
		if len(doubtful) == len(protocols) {
			return
		}
	}
}
