package bridge

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/migrate/migratetest"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// A rig is two nodes, the old one passing for a Nacos, whose rounds a test runs by hand.
type rig struct {
	*testing.T
	Options
	old, fresh string
}

func eachNacos(t *testing.T, test func(r rig)) {
	t.Parallel()
	for _, version := range []string{"2.5.1", "3.0.3"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r := rig{T: t, old: nodetest.Start(t, migratetest.Open).URL(), fresh: nodetest.Start(t).URL()}
			r.Options = Options{
				Old: migratetest.Client(t, migratetest.AsNacos(t, r.old, version, func(*http.Request) {})), New: migratetest.Client(t, r.fresh),
				StateFile: filepath.Join(t.TempDir(), "state"), Outlive: time.Hour, Settle: time.Hour, Logger: slog.New(slog.DiscardHandler),
			}
			test(r)
		})
	}
}

func (r rig) state() *state {
	s, err := loadState(r.StateFile)
	require.NoError(r, err)
	return s
}

func (r rig) gaps() (all []string) {
	status, err := Inspect(r.Context(), r.Old, r.New)
	require.NoError(r, err)
	for _, gap := range status.Gaps {
		all = append(all, gap.Name+": "+gap.How)
	}
	return all
}

func TestInstancesOfANamespaceThatWasNeverCreatedAreMirroredOrReported(t *testing.T) {
	t.Parallel()
	for version, finder := range map[string]string{"2.0.4": "/service/names", "2.1.2": "/service/names", "3.0.3": "/client/publish"} {
		old := nodetest.Start(t, migratetest.Open).URL()
		migratetest.Call(t, old, "POST /v1/ns/instance", "serviceName", "web", "ip", "127.0.0.2", "port", "1", "namespaceId", "never-created",
			"metadata", "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000")
		nacos := migratetest.AsNacos(t, old, version, func(*http.Request) {})
		r := rig{T: t, fresh: nodetest.Start(t).URL()}
		r.Options = Options{New: migratetest.Client(t, r.fresh), StateFile: filepath.Join(t.TempDir(), "state"), Outlive: time.Hour, Logger: slog.New(slog.DiscardHandler)}
		round := func(from string) problems {
			r.Old = migratetest.Client(t, from)
			found := problems{}
			newInstances(r.Options, r.state()).round(t.Context(), found)
			return found
		}
		const report = "namespaces that were never created cannot be found"
		require.Contains(t, fmt.Sprint(round(migratetest.Without(t, nacos, finder))), report, version)
		require.Contains(t, fmt.Sprint(r.gaps()), report, version)

		require.Empty(t, round(nacos), version)
		require.Contains(t, migratetest.Call(t, r.fresh, "GET /v1/ns/instance/list", "serviceName", "web", "namespaceId", "never-created"), "127.0.0.2", version)
	}
}

func TestConfigsFollowAndNoEditIsCovered(t *testing.T) {
	eachNacos(t, func(r rig) {
		for direction, servers := range map[Direction][2]string{ToRollcall: {r.old, r.fresh}, ToNacos: {r.fresh, r.old}} {
			r.Configs = direction
			group, source, target := string(direction), servers[0], servers[1]
			publish := func(on, dataID string, contents ...string) {
				for _, content := range contents {
					migratetest.Call(r, on, "POST /v1/cs/configs", "dataId", dataID, "group", group, "content", content, "type", "yaml")
				}
			}
			remove := func(on, dataID string) {
				migratetest.Call(r, on, "DELETE /v1/cs/configs", "dataId", dataID, "group", group)
			}
			// Each round is that of a bridge that has just started.
			round := func(want map[string]string) {
				found := problems{}
				newFollower(r.Options, r.state()).round(r.Context(), found)
				require.Len(r, found, len(want), "%s: %v", direction, found)
				for dataID, problem := range want {
					require.Contains(r, found["public/"+group+"/"+dataID], problem)
				}
				require.Len(r, r.gaps(), len(want))
			}
			publish(source, "behind", "1", "2")
			publish(target, "behind", "1")
			publish(source, "apart", "1")
			publish(target, "apart", "mine")
			publish(target, "only", "mine")
			publish(source, "new", "1")
			round(map[string]string{"apart": "never had", "only": "only on the target"})
			require.Contains(r, migratetest.Call(r, target, "GET /v1/cs/configs", "dataId", "new", "group", group, "show", "all"), `"type":"yaml"`)

			publish(source, "apart", "mine")
			publish(source, "only", "mine")
			round(nil)
			remove(source, "only")
			remove(target, "new")
			publish(target, "behind", "1")
			publish(target, "apart", "still mine")
			remove(source, "apart")
			round(map[string]string{"new": "deleted on the target", "behind": "edited", "apart": "edited"})

			remove(source, "new")
			remove(target, "apart")
			publish(target, "behind", "2")
			round(nil)
			publish(source, "new", "again")
			round(nil)
		}
	})
}

func TestAWriteThatTheStateFileMissedIsNoEdit(t *testing.T) {
	eachNacos(t, func(r rig) {
		r.Configs = ToRollcall
		follow := func(f *follower, content string) {
			migratetest.Call(r, r.old, "POST /v1/cs/configs", "dataId", "app", "group", "G", "content", content)
			found := problems{}
			f.round(r.Context(), found)
			require.Empty(r, found)
			require.Empty(r, r.gaps())
		}
		follow(newFollower(r.Options, r.state()), "1")
		killed, restarted := newFollower(r.Options, r.state()), newFollower(r.Options, r.state())
		follow(killed, "2")
		follow(restarted, "3")
	})
}

func TestRenewalsGoOnForLongerAfterASlowReading(t *testing.T) {
	t.Parallel()
	const batches = 4
	slow := migratetest.AsNacos(t, nodetest.Start(t, migratetest.Open).URL(), "2.5.1", func(r *http.Request) {
		if r.Method == http.MethodPut {
			time.Sleep(verbTime / 2)
		}
	})
	var renewed atomic.Int64
	var actions []action
	for n := range batches * nacosclient.Parallel {
		actions = append(actions, action{verb: beat, at: spotOf(n + 1), instance: running(n + 1), done: func(error) { renewed.Add(1) }})
	}
	perform(t.Context(), migratetest.Client(t, slow), actions, time.Hour, slog.New(slog.DiscardHandler))
	require.EqualValues(t, len(actions), renewed.Load())
}

func TestInstancesOfManyServicesCrossBothWays(t *testing.T) {
	eachNacos(t, func(r rig) {
		const services = 30
		const lasting = "preserved.heart.beat.timeout=600000,preserved.ip.delete.timeout=600000"
		change := func(on, method, service string, port int, more ...string) {
			migratetest.Call(r, on, method+" /v1/ns/instance", append(more, "serviceName", service, "ip", "127.0.0.2", "port", fmt.Sprint(port), "metadata", lasting)...)
		}
		for i := range services {
			change(r.old, "POST", fmt.Sprint("s", i), 1, "namespaceId", "never-created")
			change(r.fresh, "POST", fmt.Sprint("s", i), 2, "namespaceId", "only-here", "healthy", fmt.Sprint(i > 0))
		}
		change(r.old, "POST", "web", 3, "enabled", "false")
		require.Len(r, r.gaps(), 2*services+1)
		in := newInstances(r.Options, r.state())
		converge := func() {
			var last string
			require.Eventually(r, func() bool {
				found := problems{}
				in.round(r.Context(), found)
				last = fmt.Sprint(found, r.gaps())
				return last == "map[] []"
			}, time.Minute, 10*time.Millisecond, "%v", &last)
		}
		converge()

		// An edit of the mirror, such as migrate makes, gives way when the original changes.
		change(r.fresh, "PATCH", "web", 3, "weight", "4")
		change(r.old, "POST", "web", 3, "weight", "2")
		change(r.old, "DELETE", "s0", 1, "namespaceId", "never-created")
		converge()
		require.NotContains(r, migratetest.Call(r, r.fresh, "GET /v1/ns/instance/list", "serviceName", "s0", "namespaceId", "never-created"), "127.0.0.2")

		clients, err := Clients(r.Context(), r.Old)
		require.NoError(r, err)
		require.Len(r, clients, 1)
		require.Len(r, clients[0].Provides, services)
	})
}

func TestAStateThatCannotBeTrustedIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	for text, want := range map[string]string{`{"version":2,"configs":{}}`: "has format 2", `{"version":1,"conf`: "damaged", `{"name":"package"}`: "not a bridge's state"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := loadState(path)
		require.ErrorContains(t, err, want)
	}
}
