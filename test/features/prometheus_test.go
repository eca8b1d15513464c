package features_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: services
    http_sd_configs:
      - url: %s/nacos/prometheus
        refresh_interval: 1s
        basic_auth: {username: %s, password: %s}
`

func TestPrometheusDiscoversAndScrapesInstances(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, harness.WithAuth())
	dir, listen := harness.ScratchDir(t), harness.IP()+":19090"
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, nodes[2].URL(), harness.AdminUser, harness.AdminPassword), 0o600))
	harness.StartProcess(t, exec.CommandContext(t.Context(), "prometheus",
		"--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+listen), harness.NewLog(t, "Prometheus"))
	awaitTargets := func(want ...string) {
		t.Helper()
		harness.Eventually(t, "the targets of Prometheus", func() error {
			got, err := targetsOf(listen)
			if err != nil {
				return err
			}
			return harness.Same(got, want)
		})
	}

	client := gosdk.Naming(t, []string{nodes[0].Addr()}, gosdk.As(harness.AdminUser, harness.AdminPassword))
	metrics := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "orders_total 1\n") }
	cart, payment := serveHTTP(t, metrics), serveHTTP(t, metrics)
	gosdk.Register(t, client, "payment", payment)
	instance := gosdk.Instance("cart", cart)
	instance.Metadata = map[string]string{"app.version": "1.2", "2nd/地区": "no label has such a name"}
	_, err := client.RegisterInstance(instance)
	require.NoError(t, err)
	awaitTargets(cart.Addr+" up 1.2", payment.Addr+" up ")

	gosdk.Deregister(t, client, "cart", cart)
	gosdk.Deregister(t, client, "payment", payment)
	awaitTargets()
}

// targetsOf describes each target by its address, its health and one label.
func targetsOf(prometheus string) (targets []string, err error) {
	response, err := http.Get("http://" + prometheus + "/api/v1/targets")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Data struct {
			ActiveTargets []struct {
				Labels map[string]string
				Health string
			}
		}
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	for _, target := range answer.Data.ActiveTargets {
		targets = append(targets, target.Labels["instance"]+" "+target.Health+" "+target.Labels["app_version"])
	}
	return targets, err
}
