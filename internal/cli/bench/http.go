package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxAnswer bounds what is read of an HTTP answer.
const maxAnswer = 64 << 20

// web is the protocol of the v1 HTTP API. It does not use nacosclient, whose failover,
// decoding and repeated logins would be measured with the server, and hide its failures.
type web struct {
	*trial
	client *http.Transport
}

func newWeb(t *trial) *web {
	return &web{t, &http.Transport{
		DialContext: (&net.Dialer{Timeout: t.opts.Patience}).DialContext, TLSClientConfig: t.target.TLS,
		MaxIdleConnsPerHost: t.Concurrency, DisableCompression: true,
	}}
}

// call sends a form, and returns an answer that has status 200 and contains want.
func (w *web) call(client int, method, path string, form url.Values, want string) ([]byte, error) {
	query, body := form, ""
	if method == http.MethodPost {
		query, body = url.Values{}, form.Encode()
	}
	if w.token != "" {
		query.Set("accessToken", w.token)
	}
	// An interrupt lets a call finish, so that the clean-up comes after it.
	ctx, cancel := context.WithTimeout(context.Background(), w.opts.Patience)
	defer cancel()
	node := w.target.Nodes[client%len(w.target.Nodes)]
	request, err := http.NewRequestWithContext(ctx, method, node.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header = http.Header{"User-Agent": {"Nacos-Java-Client:v1.4.6"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := w.client.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(answer, []byte(want))) {
		err = fmt.Errorf("%s %s: %w", method, path, &wire.RefusalError{Response: wire.Failure(response.StatusCode, string(answer))})
	}
	return answer, err
}

// login returns the token that calls are to carry, if any.
func (w *web) login() (string, error) {
	if w.target.Login.Username == "" {
		return w.target.Login.Token, nil
	}
	form := url.Values{"username": {w.target.Login.Username}, "password": {w.target.Login.Password}}
	body, err := w.call(0, http.MethodPost, "/v1/auth/users/login", form, "accessToken")
	if err != nil {
		return "", fmt.Errorf("log in: %w", err)
	}
	var answer wire.Login
	err = wire.Unmarshal(body, &answer)
	return answer.Token, err
}

func (w *web) aboutService(service string) url.Values {
	return url.Values{"namespaceId": {w.opts.Namespace}, "groupName": {w.group}, "serviceName": {w.group + "@@" + service}}
}

func (w *web) instance(method, path string, r registration, want string) error {
	form := w.aboutService(r.service)
	form.Set("ip", r.ip)
	form.Set("port", strconv.Itoa(r.port))
	form.Set("clusterName", "DEFAULT")
	form.Set("ephemeral", "true")
	if method == http.MethodPost {
		form.Set("metadata", r.metadata)
	}
	_, err := w.call(r.client, method, path, form, want)
	return err
}

func (w *web) register(r registration) error {
	return w.instance(http.MethodPost, "/v1/ns/instance", r, "ok")
}

func (w *web) deregister(r registration) error {
	return w.instance(http.MethodDelete, "/v1/ns/instance", r, "ok")
}

// beat sends the light beat that follows an SDK's first. Code 10200 says that the instance is known.
func (w *web) beat(r registration) error {
	return w.instance(http.MethodPut, "/v1/ns/instance/beat", r, "10200")
}

func (w *web) query(client int, service string) ([]byte, error) {
	return w.call(client, http.MethodGet, "/v1/ns/instance/list", w.aboutService(service), "")
}

func (w *web) aboutConfig(dataID string) url.Values {
	return url.Values{"tenant": {w.tenant()}, "group": {w.group}, "dataId": {dataID}}
}

func (w *web) publish(client int, dataID, content string) error {
	form := w.aboutConfig(dataID)
	form.Set("content", content)
	_, err := w.call(client, http.MethodPost, "/v1/cs/configs", form, "true")
	return err
}

func (w *web) read(client int, dataID string) (string, error) {
	content, err := w.call(client, http.MethodGet, "/v1/cs/configs", w.aboutConfig(dataID), "")
	return string(content), err
}

func (w *web) remove(client int, dataID string) error {
	_, err := w.call(client, http.MethodDelete, "/v1/cs/configs", w.aboutConfig(dataID), "true")
	return err
}
