package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Remote is a ServiceDiscovery that asks a Rollcall server. It sees the services
// that its user may read.
type Remote struct {
	// Server is the URL of any node, such as http://127.0.0.1:8848.
	Server string
	// Username and Password are needed when auth is on.
	Username, Password string
	// Client defaults to http.DefaultClient.
	Client *http.Client
}

var _ ServiceDiscovery = Remote{}

// Services implements ServiceDiscovery.
func (r Remote) Services(ctx context.Context) ([]*Service, error) {
	return get[[]*Service](ctx, r, "services", nil)
}

// GetService implements ServiceDiscovery.
func (r Remote) GetService(ctx context.Context, hostname string) (*Service, error) {
	found, err := get[struct{ Service *Service }](ctx, r, "service", url.Values{"hostname": {hostname}})
	return found.Service, err
}

// InstancesByPort implements ServiceDiscovery.
func (r Remote) InstancesByPort(ctx context.Context, hostname string, port int, labels LabelSets) ([]ServiceInstance, error) {
	sets, err := json.Marshal(labels)
	if err != nil {
		return nil, err
	}
	return get[[]ServiceInstance](ctx, r, "instances", url.Values{"hostname": {hostname}, "port": {strconv.Itoa(port)}, "labels": {string(sets)}})
}

// GetProxyServiceInstances implements ServiceDiscovery.
func (r Remote) GetProxyServiceInstances(ctx context.Context, proxy Proxy) ([]ServiceInstance, error) {
	return get[[]ServiceInstance](ctx, r, "proxy/instances", url.Values{"ip": {proxy.IP}})
}

// GetProxyLocality implements ServiceDiscovery.
func (r Remote) GetProxyLocality(ctx context.Context, proxy Proxy) (Locality, error) {
	locality, err := get[Locality](ctx, r, "proxy/locality", url.Values{"ip": {proxy.IP}})
	return cmp.Or(locality, proxy.Locality), err
}

// ManagementPorts implements ServiceDiscovery.
func (r Remote) ManagementPorts(ctx context.Context, ip string) ([]Port, error) {
	return get[[]Port](ctx, r, "management-ports", url.Values{"ip": {ip}})
}

// WorkloadHealthCheckInfo implements ServiceDiscovery.
func (r Remote) WorkloadHealthCheckInfo(ctx context.Context, ip string) ([]Probe, error) {
	return get[[]Probe](ctx, r, "health-checks", url.Values{"ip": {ip}})
}

// get is this package's own HTTP client, since that of the commands links the server's types.
func get[T any](ctx context.Context, r Remote, operation string, query url.Values) (answer T, err error) {
	target := strings.TrimSuffix(r.Server, "/") + "/api/v1/discovery/" + operation + "?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return answer, err
	}
	if r.Username != "" {
		request.SetBasicAuth(r.Username, r.Password)
	}
	response, err := cmp.Or(r.Client, http.DefaultClient).Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return answer, fmt.Errorf("discovery: %s: %s", response.Status, problem)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
