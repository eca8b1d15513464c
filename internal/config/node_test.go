package config_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// These tests need the real log, on a disk.

func diskUse(t testing.TB, n *nodetest.Node) (size int64) {
	require.NoError(t, filepath.WalkDir(n.Settings.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // A snapshot may have been replaced meanwhile.
				size += info.Size()
			}
		}
		return nil
	}))
	return size
}

// openPolls keeps 500 long polls waiting on other configs until the test ends.
func openPolls(t testing.TB, n *nodetest.Node) {
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for i := range 500 {
		caller := auth.Caller{Client: auth.Client{IP: fmt.Sprintf("127.0.%d.%d", i/250, 1+i%250)}}
		req := ops.ConfigWatches{Watches: []listen.Watch{{Key: key(fmt.Sprint("other-", i))}}, Wait: 30 * time.Second}
		wg.Go(func() {
			for err := error(nil); err == nil; {
				_, err = ops.PollConfigs.Do(t.Context(), n.Ops(), caller, req)
			}
		})
	}
}

// churn publishes a config of 10 KB so many times, from so many writers.
func churn(t testing.TB, n *nodetest.Node, times, writers int) {
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for i := range times / writers {
				content := fmt.Sprint(writer, i) + strings.Repeat("x", 10<<10)
				if _, err := ops.PublishConfig.Do(t.Context(), n.Ops(), operator, ops.Publication{Key: cart, Content: content}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestDiskUseLevelsOff(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	openPolls(t, n)
	var use []int64
	for range 4 {
		churn(t, n, 5_000, 20)
		use = append(use, diskUse(t, n)>>20)
	}
	// Were nothing trimmed, each round would add 50 MiB of history and more of log.
	require.Less(t, use[3]-use[1], int64(50), "MiB after each 5,000 writes: %v", use)
}

func TestAFailingCheckRollsBackUnderANewLeader(t *testing.T) {
	t.Parallel()
	var healthy atomic.Bool
	healthy.Store(true)
	check := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer check.Close()
	nodes := nodetest.Cluster(t, 3)
	plan := config.Plan{Steps: []int{5}, Window: time.Hour, CheckURL: check.URL + "/?token=secret"}
	rolloutOn := func(n *nodetest.Node) rollout.Status {
		r, _ := ops.GetRollout.Do(context.Background(), n.Ops(), operator, ops.NameConfig(cart))
		return r
	}
	require.Eventually(t, func() bool { // An election may cost an attempt.
		_, _ = ops.PutConfig.Do(t.Context(), nodes[0].Ops(), operator, ops.ForConfig(cart, editor.Put{Content: "new", Options: staged(plan)}))
		return rolloutOn(nodes[0]).Active()
	}, time.Minute, 50*time.Millisecond)
	for _, n := range nodes { // One of them leads.
		n.Restart()
	}
	require.Equal(t, config.Running, rolloutOn(nodes[1]).Phase)
	healthy.Store(false)
	require.Eventually(t, func() bool { return rolloutOn(nodes[1]).Phase == config.Aborted }, time.Minute, 50*time.Millisecond)
	require.Contains(t, rolloutOn(nodes[1]).Reason, "status 500")
	require.NotContains(t, fmt.Sprint(rolloutOn(nodes[1])), "secret")
}

func TestARejectionDuringTheCheckStopsTheStep(t *testing.T) {
	t.Parallel()
	configs, digest := nodetest.Start(t).Ops(), "22af645d1859cb5ca6da0c484f1f37ea" // Of "new".
	app := auth.Caller{Client: auth.Client{IP: "127.0.0.9", ConnID: "app"}}
	var checks atomic.Int32
	check := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if checks.Add(1) == 2 { // The first is when the step begins, and this one before it ends.
			if _, err := ops.ReportConfig.Do(r.Context(), configs, app, ops.ForConfig(cart, ops.ConfigReport{Outcome: config.Rejected, MD5: digest})); err != nil {
				t.Error(err)
			}
		}
	}))
	defer check.Close()
	defer configs.ConnectConfigs(app.ConnID, push.Waiting(t.Context(), func(context.Context, listen.Watch) error { return nil }))()
	hold := func() {
		require.NoError(t, failure(ops.ListenToConfigs.Do(t.Context(), configs, app, ops.ConfigWatches{Watches: []listen.Watch{{Key: cart, MD5: digest}}})))
	}
	hold()
	plan := config.Plan{Steps: []int{100}, Window: time.Hour, Soak: time.Millisecond, SettleForFetched: true, CheckURL: check.URL}
	require.NoError(t, failure(ops.PutConfig.Do(t.Context(), configs, operator, ops.ForConfig(cart, editor.Put{Content: "new", Options: staged(plan)}))))
	hold()
	var r rollout.Status
	require.Eventually(t, func() bool {
		r, _ = ops.GetRollout.Do(context.Background(), configs, operator, ops.NameConfig(cart))
		return r.Phase == config.Aborted || r.Phase == config.Promoted
	}, time.Minute, 50*time.Millisecond)
	require.Equal(t, config.Aborted, r.Phase)
}
