package spring_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// A backend is a provider that costs no JVM. It answers with its address.
type backend struct {
	addr string
	// held takes a call to /hold, if the test is waiting for one. The call lasts until the channel is closed.
	held chan chan struct{}
}

func startBackend(t *testing.T, node *harness.Node, service string, metadata map[string]string) *backend {
	t.Helper()
	ip := harness.IP()
	b := &backend{addr: net.JoinHostPort(ip, "18080"), held: make(chan chan struct{}, 1)}
	listener, err := net.Listen("tcp", b.addr)
	require.NoError(t, err)
	server := &http.Server{Handler: b}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	// It sends no heartbeats.
	all := map[string]string{"preserved.heart.beat.timeout": "3600000", "preserved.ip.delete.timeout": "3600000"}
	maps.Copy(all, metadata)
	encoded, err := json.Marshal(all)
	require.NoError(t, err)
	status, body, err := node.Do(http.MethodPost, "/nacos/v1/ns/instance",
		url.Values{"serviceName": {service}, "ip": {ip}, "port": {"18080"}, "metadata": {string(encoded)}})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, body)
	return b
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/hold" {
		select {
		case release := <-b.held:
			<-release
		default:
		}
	}
	_, _ = fmt.Fprint(w, b.addr)
}

type client struct {
	App, Registers string
	Labels         map[string]string
}

type serviceReport struct {
	Instances []struct {
		IP       string
		Enabled  bool
		Drained  bool
		Metadata map[string]string
	}
	Subscribers []struct {
		Client   client
		Confirms bool
	}
}

// report does not ask for the list, which would make the test a caller that drains wait for.
func report(t *testing.T, node *harness.Node, service string) (r serviceReport) {
	t.Helper()
	if said := node.TryRun("service", "show", service, "--json"); said.Code == 0 {
		require.NoError(t, json.Unmarshal([]byte(said.Stdout), &r))
	}
	return r
}

// awaitInstance waits until the application is registered, and enabled or not, and returns its metadata.
func awaitInstance(t *testing.T, node *harness.Node, service string, a *app, enabled bool) (metadata map[string]string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(a.addr, " to be registered with enabled=", enabled), func() error {
		r := report(t, node, service)
		for _, i := range r.Instances {
			if i.IP == a.ip && i.Enabled == enabled && !i.Drained {
				metadata = i.Metadata
				return nil
			}
		}
		return fmt.Errorf("there are %+v", r.Instances)
	})
	return metadata
}

type verdict struct {
	Proven    bool
	WaitedOut []client
	Behind    []struct {
		Client client
		Why    string
	}
}

// askDrain makes a request about the drain of an instance.
func askDrain(node *harness.Node, method, service, addr string) (v verdict, err error) {
	query := url.Values{"service": {service}, "address": {addr}}
	status, body, err := node.Do(method, "/api/v1/drain?"+query.Encode(), nil)
	if err != nil {
		return v, err
	}
	if status != http.StatusOK {
		return v, fmt.Errorf("status %d: %s", status, body)
	}
	return v, json.Unmarshal([]byte(body), &v)
}

// awaitAnswerFrom calls until the provider at addr answers.
func awaitAnswerFrom(t *testing.T, caller *app, path, addr string) {
	t.Helper()
	harness.Eventually(t, path+" to reach "+addr, func() error {
		answer, err := caller.get(t.Context(), path)
		if err != nil {
			return err
		}
		return harness.Same([]string{answer}, []string{addr})
	})
}
