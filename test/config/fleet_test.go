// Package config_test checks status, reports and rollouts on real processes,
// with the official SDKs among the listeners.
package config_test

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const dataID = "limit"

// An app listens to the config, rejects the content "bad", and reports.
type app struct {
	node *harness.Node
	name string
	// report has the identity of the listener. The rest is filled in each time.
	report map[string]any
	// stick makes it stop taking changes, while it stays connected.
	stick func()

	mu   sync.Mutex
	seen []string
}

func (a *app) history() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

func digest(content string) string { return fmt.Sprintf("%x", md5.Sum([]byte(content))) }

func (a *app) take(ctx context.Context, content string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seen = append(a.seen, content)
	a.report["md5"], a.report["outcome"] = digest(content), "applied"
	if content == "bad" {
		a.report["outcome"] = "rejected"
	}
	body, _ := json.Marshal(a.report)
	a.send(ctx, http.MethodPost, "/api/v1/config/report?dataId="+dataID, "application/json", body)
}

// send tries until it succeeds or ctx ends, since a busy machine may cause an election.
func (a *app) send(ctx context.Context, method, path, contentType string, body []byte) string {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		request, _ := http.NewRequestWithContext(ctx, method, a.node.URL()+path, bytes.NewReader(body))
		request.Header = http.Header{"Content-Type": {contentType}, "Client-Appname": {a.name}, "Long-Pulling-Timeout": {"30000"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			continue
		}
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err == nil && response.StatusCode/100 == 2 {
			return string(answer)
		}
	}
	return ""
}

// startPoller listens as the 1.x SDKs do. Once stuck, it polls but never fetches.
func startPoller(t *testing.T, node *harness.Node, name string) *app {
	var stuck atomic.Bool
	a := &app{node: node, name: name, report: map[string]any{"app": name}, stick: func() { stuck.Store(true) }}
	ctx := t.Context()
	go func() {
		for held := ""; ctx.Err() == nil; {
			form := url.Values{"Listening-Configs": {dataID + "\x02" + harness.Group + "\x02" + held + "\x01"}}
			changed := a.send(ctx, http.MethodPost, "/nacos/v1/cs/configs/listener", "application/x-www-form-urlencoded", []byte(form.Encode()))
			if stuck.Load() {
				time.Sleep(time.Second)
			} else if strings.TrimSpace(changed) != "" {
				content := a.send(ctx, http.MethodGet, "/nacos/v1/cs/configs?dataId="+dataID+"&group="+harness.Group, "", nil)
				a.take(ctx, content)
				held = digest(content)
			}
		}
	}()
	return a
}

// startGoSDK listens with the official Go SDK. It is stuck by cancelling its listener.
func startGoSDK(t *testing.T, node *harness.Node, name string) *app {
	labels := map[string]string{"zone": "b"}
	client := gosdk.Config(t, []string{node.Addr()}, func(c *constant.ClientConfig) { c.AppName, c.AppConnLabels = name, labels })
	a := &app{node: node, name: name, report: map[string]any{"ip": util.LocalIP(), "app": name, "labels": labels}}
	listener := vo.ConfigParam{DataId: dataID, Group: harness.Group, OnChange: func(_, _, _, content string) { a.take(t.Context(), content) }}
	require.NoError(t, client.ListenConfig(listener))
	a.stick = func() { require.NoError(t, client.CancelListenConfig(listener)) }
	return a
}

// startFleet spreads apps over the nodes. The first goSDKs of them use the Go SDK.
func startFleet(t *testing.T, cluster harness.Cluster, size, goSDKs int) (apps []*app) {
	for i := range size {
		start := startPoller
		if i < goSDKs {
			start = startGoSDK
		}
		apps = append(apps, start(t, cluster[i%len(cluster)], fmt.Sprintf("app%03d", i)))
	}
	return apps
}
