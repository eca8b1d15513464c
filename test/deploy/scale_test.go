package deploy

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A controller does what Kubernetes does when the chart's replicas change, and
// answers the one request that pods make of the API server.
type controller struct {
	t        *testing.T
	server   *httptest.Server
	replicas atomic.Int64
	// first is the chart as it was installed, whose Secret stays.
	first rendering
	// pods also has those that were stopped, with their volumes.
	pods []*container
}

func newController(t *testing.T, replicas int) *controller {
	k := &controller{t: t, first: render(t, "replicas="+strconv.Itoa(replicas))}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/apps/v1/namespaces/infra/statefulsets/rollcall/scale", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"spec":{"replicas":%d}}`, k.replicas.Load())
	})
	k.server = httptest.NewTLSServer(mux)
	t.Cleanup(k.server.Close)
	k.scale(replicas)
	return k
}

func (k *controller) mountAccount(c *container) {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: k.server.Certificate().Raw})
	for name, text := range map[string]string{"namespace": "infra", "token": "of the pod", "ca.crt": string(authority)} {
		write(k.t, filepath.Join(c.root, "var/run/secrets/kubernetes.io/serviceaccount", name), text)
	}
	host, port, err := net.SplitHostPort(k.server.Listener.Addr().String())
	require.NoError(k.t, err)
	c.env = append(c.env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
}

// scale stops the pods that are too many all at once, and starts those that are missing.
func (k *controller) scale(replicas int) {
	chart := render(k.t, "replicas="+strconv.Itoa(replicas))
	chart["Secret/rollcall"] = k.first["Secret/rollcall"]
	require.Equal(k.t, k.first.podTemplate(), chart.podTemplate(), "another template restarts every pod")
	before := int(k.replicas.Swap(int64(replicas)))
	for i := replicas; i < before; i++ {
		k.pods[i].Signal(syscall.SIGTERM)
	}
	for i := replicas; i < before; i++ {
		require.Zero(k.t, k.pods[i].Wait())
	}
	for i := before; i < replicas; i++ {
		if i == len(k.pods) {
			k.pods = append(k.pods, chart.pod(k.t, i))
		}
		k.pods[i].env = chart.env(k.t, i)
		k.mountAccount(k.pods[i])
	}
	startAll(k.pods[:replicas]...)
}

func TestScalingTheChartKeepsTheQuorumAndRestartsNobody(t *testing.T) {
	t.Parallel()
	k := newController(t, 3)
	password := k.first.secret(t, "rollcall", "admin-password")
	first := k.pods[0]
	process := first.Process
	first.awaitMembers(password, 3)

	// A restart is no reason to leave.
	require.Zero(t, k.pods[2].Terminate())
	require.Contains(t, first.await(password, "", "cluster", "status"), "rollcall-2")
	startAll(k.pods...)
	first.awaitMembers(password, 3)

	for _, replicas := range []int{1, 2, 1} {
		k.scale(replicas)
		first.awaitMembers(password, replicas)
		content := fmt.Sprint("written by ", replicas)
		first.await(password, content, "config", "put", "cart")
		require.Equal(t, content, k.pods[replicas-1].await(password, "", "config", "get", "cart"))
	}
	require.True(t, process.Running())
}
