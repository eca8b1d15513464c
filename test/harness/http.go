package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Group is the group that the helpers use, in the default namespace.
const Group = "DEFAULT_GROUP"

// Do makes one HTTP call. The form goes in the body of a POST or PUT, and
// otherwise in the query. On a node WithAuth it carries the administrator's
// name and password.
func (n *Node) Do(method, path string, form url.Values) (status int, body string, err error) {
	inBody := method == http.MethodPost || method == http.MethodPut
	var content io.Reader
	if inBody {
		content = strings.NewReader(form.Encode())
	}
	req, err := http.NewRequestWithContext(n.t.Context(), method, n.URL()+path, content)
	if err != nil {
		return 0, "", err
	}
	query := req.URL.Query()
	if inBody {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	} else {
		maps.Copy(query, form)
	}
	if n.auth {
		req.SetBasicAuth(AdminUser, AdminPassword)
	}
	req.URL.RawQuery = query.Encode()
	resp, err := n.Client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// ok is Do with any status but 200 turned into an error.
func (n *Node) ok(method, path string, form url.Values) (string, error) {
	status, body, err := n.Do(method, path, form)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s on %s: status %d: %s", method, path, n.IP, status, body)
	}
	return body, err
}

// Publish writes a config through the v1 API.
func (n *Node) Publish(dataID, content string) error {
	form := url.Values{"dataId": {dataID}, "group": {Group}, "content": {content}}
	_, err := n.ok(http.MethodPost, "/nacos/v1/cs/configs", form)
	return err
}

// Config reads a config through the v1 API. An absent one is an error.
func (n *Node) Config(dataID string) (string, error) {
	return n.ok(http.MethodGet, "/nacos/v1/cs/configs", url.Values{"dataId": {dataID}, "group": {Group}})
}

// Healthy returns the ip:port of each healthy instance that the node lists.
func (n *Node) Healthy(service string) ([]string, error) {
	body, err := n.ok(http.MethodGet, "/nacos/v1/ns/instance/list", url.Values{"serviceName": {service}})
	if err != nil {
		return nil, err
	}
	var list struct {
		Hosts []struct {
			IP      string `json:"ip"`
			Port    int    `json:"port"`
			Healthy bool   `json:"healthy"`
		} `json:"hosts"`
	}
	if err := json.Unmarshal([]byte(body), &list); err != nil {
		return nil, err
	}
	var addrs []string
	for _, host := range list.Hosts {
		if host.Healthy {
			addrs = append(addrs, net.JoinHostPort(host.IP, strconv.Itoa(host.Port)))
		}
	}
	return addrs, nil
}

// WaitHealthy waits until the node lists exactly these healthy instances.
func (n *Node) WaitHealthy(service string, want ...string) {
	n.t.Helper()
	Eventually(n.t, "the list of "+service+" on "+n.IP, func() error {
		got, err := n.Healthy(service)
		if err != nil {
			return err
		}
		return Same(got, want)
	})
}

// WaitRegistered waits until the service has exactly these instances, and the
// client of each is in touch with a node that runs. Being listed proves less
// after a fault: the server lists what it holds, with no word from any client.
func (n *Node) WaitRegistered(service string, want ...*Provider) {
	n.t.Helper()
	Eventually(n.t, "the clients of "+service+", as "+n.IP+" sees them", func() error {
		body, err := n.ok(http.MethodGet, "/api/v1/services/show", url.Values{"service": {service}})
		if err != nil {
			return err
		}
		var report struct {
			Instances []struct {
				IP, Node      string
				Port          int
				Healthy, Held bool
			}
			Unreachable []string
		}
		if err := json.Unmarshal([]byte(body), &report); err != nil {
			return err
		}
		var got []string
		for _, i := range report.Instances {
			addr := net.JoinHostPort(i.IP, strconv.Itoa(i.Port))
			if !i.Healthy || i.Held || slices.Contains(report.Unreachable, i.Node) {
				return fmt.Errorf("the client of %s is not in touch: %+v", addr, i)
			}
			got = append(got, addr)
		}
		return Same(got, Addrs(want))
	})
}
