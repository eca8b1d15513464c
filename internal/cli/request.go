// This file goes once every command calls an ops.Operation.

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// answerTimeout is how long a node may take to begin its answer, beside the
// time that the request asks it to wait.
const answerTimeout = 30 * time.Second

// scope has the flags that say where a service or a config lives.
type scope struct {
	Namespace string `short:"n" default:"public" help:"Namespace."`
	Group     string `short:"g" default:"DEFAULT_GROUP" help:"Group."`
}

// query returns the scope as parameters, with more in pairs of name and value.
func (s scope) query(pairs ...string) url.Values {
	return query(append(pairs, "namespace", s.Namespace, "group", s.Group)...)
}

// query makes parameters from pairs of name and value, leaving out empty values.
func query(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Add(pairs[i], pairs[i+1])
		}
	}
	return values
}

// request is one call of /api/v1.
type request struct {
	// route is a method and a path, such as "GET /timeline".
	route string
	query url.Values
	// body is sent as JSON, or as it is if it is a []byte.
	body any
	// wait is how long the node is asked to wait before it answers.
	wait time.Duration
	// also is a status besides 2xx whose JSON is an answer, not a refusal.
	also int
}

// changes reports whether the request asks for a change.
func (req request) changes() bool {
	fields, _ := req.body.(map[string]any)
	dryRun := fields["dryRun"] == true || req.query.Get("dryRun") == "true"
	return !strings.HasPrefix(req.route, "GET ") && req.route != "POST /auth/login" && !dryRun
}

// call sends a request and decodes the JSON answer, if there is one.
func call[T any](ctx context.Context, r *remote, req request) (answer T, err error) {
	body, err := r.open(ctx, req)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&answer); err != nil && !errors.Is(err, io.EOF) {
		return answer, fmt.Errorf("read the answer of %s: %w", r.Server, err)
	}
	return answer, nil
}

// show is call, and then prints the answer: as JSON if that was asked for,
// else with text.
func show[T any](ctx context.Context, t *terminal, r *remote, req request, text func(T)) (T, error) {
	answer, err := call[T](ctx, r, req)
	switch {
	case err != nil:
	case r.JSON:
		t.json(answer)
	default:
		text(answer)
	}
	return answer, err
}

// open sends a request and returns the body of a successful answer. A refusal
// comes back as a *fault.Error.
func (r *remote) open(ctx context.Context, req request) (io.ReadCloser, error) {
	httpRequest, err := r.prepare(ctx, req)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
		TLSHandshakeTimeout: answerTimeout, ResponseHeaderTimeout: answerTimeout + req.wait,
	}
	if err := r.equip(httpRequest, transport); err != nil {
		return nil, err
	}
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) { sent.Store(info.Err == nil) }}
	response, err := transport.RoundTrip(httpRequest.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil && sent.Load() && req.changes() {
		return nil, unanswered(httpRequest.URL.Host, err)
	} else if err != nil {
		return nil, fault.Errorf(fault.Unavailable, "no answer from %s (set --server or ROLLCALL_SERVER): %v", httpRequest.URL.Host, err)
	}
	answered := response.StatusCode == req.also && response.Header.Get("Content-Type") == "application/json"
	if response.StatusCode/100 != 2 && !answered {
		defer response.Body.Close()
		// A proxy says so when the node has fallen silent behind it.
		if lost := response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusGatewayTimeout; lost && req.changes() {
			return nil, unanswered(httpRequest.URL.Host, refusal(response))
		}
		return nil, refusal(response)
	}
	return response.Body, nil
}

func unanswered(host string, cause error) error {
	return durable.ErrInDoubt.Withf("no answer from %s (%v), and the change may still take effect: check before you repeat it", host, cause)
}

func (r *remote) prepare(ctx context.Context, req request) (*http.Request, error) {
	server := strings.TrimSuffix(strings.TrimRight(r.Server, "/"), "/nacos")
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	body, raw := req.body.([]byte)
	contentType := "application/octet-stream"
	if !raw && req.body != nil {
		var err error
		if body, err = json.Marshal(req.body); err != nil {
			return nil, err
		}
		contentType = "application/json"
	}
	method, path, _ := strings.Cut(req.route, " ")
	httpRequest, err := http.NewRequestWithContext(ctx, method, server+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	httpRequest.URL.RawQuery = req.query.Encode()
	httpRequest.Header.Set("User-Agent", "rollcall/"+version.String())
	if req.body != nil {
		httpRequest.Header.Set("Content-Type", contentType)
	}
	return httpRequest, nil
}

func refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var problem huma.ErrorModel
	if json.Unmarshal(text, &problem) != nil || problem.Detail == "" {
		return fmt.Errorf("the server answered %s: %.500s", response.Status, bytes.TrimSpace(text))
	}
	f := &fault.Error{Kind: fault.Invalid, Message: problem.Detail}
	if name, ok := strings.CutPrefix(problem.Type, "urn:rollcall:"); ok {
		kind, code, _ := strings.Cut(name, ":")
		f.Kind, f.Code = fault.Kind(kind), code
	}
	if f.Kind == fault.Unauthenticated && !errors.Is(f, auth.ErrWrongPassword) {
		f.Message += " (see `rollcall login`)"
	}
	for _, detail := range problem.Errors {
		f.Message += fmt.Sprintf("; %s: %s", detail.Location, detail.Message)
	}
	return f
}

func (c *credentials) equip(r *http.Request, transport *http.Transport) (err error) {
	if transport.TLSClientConfig, err = c.tlsConfig(r.URL.String()); err != nil {
		return err
	}
	return c.authenticate(r)
}
