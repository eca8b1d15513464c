// Package nacosclient is the commands' client of Nacos's HTTP API, on Nacos 1.4, 2.x or 3.x,
// or on Rollcall. Where Rollcall's own API tells more, it asks that through apiclient.
// Package rpc speaks Nacos's gRPC protocol.
package nacosclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall-registry/rollcall/internal/base/version"
)

const (
	// Parallel is how many requests a caller should have under way at once.
	Parallel = 8
	// maxAnswer fits a list of a million instances.
	maxAnswer = 512 << 20
)

// The conditions that callers tell apart.
var (
	// ErrUnreachable means that no address gave an answer, or that the server is starting.
	ErrUnreachable = errors.New("no answer")
	// ErrDenied means that the credentials are missing, wrong or too weak.
	ErrDenied = errors.New("access is denied")
)

// Options say where a server is and how to get in.
type Options struct {
	// URLs are one or more nodes of one cluster, separated by commas. Without a
	// path, /nacos is tried and then the root.
	URLs string
	// Username and Password are for Nacos's login. Authorization is a header to
	// send in their place.
	Username, Password string
	Authorization      string
	TLS                *tls.Config
	// Transport, if set, replaces one with TLS that keeps connections and obeys HTTP_PROXY.
	Transport http.RoundTripper
	// Timeout bounds each request.
	Timeout time.Duration
	// AlsoNamespaces are in use, although they may never have been created.
	AlsoNamespaces []string
}

// Client is safe for concurrent use.
type Client struct {
	opts    Options
	nodes   []*url.URL
	current atomic.Int64
	http    *http.Client

	mu     sync.Mutex // Held while the server is identified or a login runs.
	server *Server
	login  login

	catalog catalogCache
}

// New returns a client, and does not connect yet.
func New(opts Options) (*Client, error) {
	c := &Client{opts: opts, http: &http.Client{
		Timeout: cmp.Or(opts.Timeout, time.Minute),
		Transport: cmp.Or[http.RoundTripper](opts.Transport, &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: opts.TLS, MaxIdleConnsPerHost: 4 * Parallel,
			IdleConnTimeout: 15 * time.Second, // Below Tomcat's, so that no write meets a closing connection.
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for address := range strings.SplitSeq(opts.URLs, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		// The errors do not repeat the address, which may hold a password.
		node, err := url.Parse(address)
		switch {
		case err != nil || node.Host == "" || node.Scheme != "http" && node.Scheme != "https":
			return nil, errors.New("the address must be like http://HOST:8848")
		case node.User != nil || node.RawQuery != "":
			return nil, errors.New("the address must hold no login and no parameters: a password belongs in the environment")
		}
		node.Path = strings.TrimRight(node.Path, "/")
		c.nodes = append(c.nodes, node)
	}
	return c, nil
}

// Host names the server by its first address.
func (c *Client) Host() string { return c.nodes[0].Host }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// A request is one call. Its route is a method and a path under the context path.
type request struct {
	route string
	// params are the form of a POST, and otherwise the query.
	params url.Values
	header http.Header
	// v3 and v3Params, where set, replace route and params for Nacos 3.
	v3       string
	v3Params url.Values
}

// params makes parameters from pairs of name and value.
func params(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values
}

type answer struct {
	route  string
	header http.Header
	body   []byte
}

// RefusalError is an answer that says no.
type RefusalError struct {
	Host, Route string
	Status      int
	Text        string
}

func (r *RefusalError) Error() string {
	return fmt.Sprintf("%s answered %s with %d: %s", r.Host, r.Route, r.Status, r.Text)
}

// Is makes a refusal match ErrDenied or ErrUnreachable where its status says so.
func (r *RefusalError) Is(target error) bool {
	switch r.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == ErrDenied
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return target == ErrUnreachable
	}
	return false
}

// Status returns the HTTP status of a refusal, or 0 for any other error.
func Status(err error) int {
	if r, ok := errors.AsType[*RefusalError](err); ok {
		return r.Status
	}
	return 0
}

// lacksRoute reports whether a refusal is one of Nacos's for an API that it does not have.
func lacksRoute(err error) bool {
	status := Status(err)
	return status == http.StatusNotFound || status == http.StatusGone || status == http.StatusNotImplemented
}

// withFailover stays with one node, so that answers come from one view, until that fails.
func (c *Client) withFailover(ctx context.Context, try func(node url.URL) error) (err error) {
	for range c.nodes {
		at := c.current.Load()
		err = try(*c.nodes[at])
		if !errors.Is(err, ErrUnreachable) || ctx.Err() != nil {
			break
		}
		c.current.CompareAndSwap(at, (at+1)%int64(len(c.nodes)))
	}
	return err
}

func (c *Client) send(ctx context.Context, req request) (got answer, err error) {
	err = c.withLogin(ctx, func(server Server, node url.URL, authorization string) error {
		if server.v3() && req.v3 != "" {
			req.route = req.v3
			if req.v3Params != nil {
				req.params = req.v3Params
			}
		}
		got, err = c.sendTo(ctx, node, server.root, authorization, req)
		return err
	})
	return got, err
}

// sendAs is send for a server that is not identified yet, or has not given a token.
func (c *Client) sendAs(ctx context.Context, root, authorization string, req request) (got answer, err error) {
	err = c.withFailover(ctx, func(node url.URL) error {
		got, err = c.sendTo(ctx, node, root, authorization, req)
		return err
	})
	return got, err
}

// Try GETs a whole path without a login, with parameters in pairs of name and value.
func (c *Client) Try(ctx context.Context, path string, query ...string) error {
	_, err := c.sendAs(ctx, "", "", request{route: "GET " + path, params: params(query...)})
	return err
}

func (c *Client) sendTo(ctx context.Context, target url.URL, root, authorization string, req request) (answer, error) {
	method, path, _ := strings.Cut(req.route, " ")
	target.Path = root + path
	header, body := http.Header{"User-Agent": {"rollcall/" + version.String()}}, []byte(nil)
	if method == http.MethodPost {
		body = []byte(req.params.Encode())
		header.Set("Content-Type", "application/x-www-form-urlencoded;charset=UTF-8")
	} else {
		target.RawQuery = req.params.Encode()
	}
	maps.Copy(header, req.header)
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	out, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	out.Header = header
	response, err := c.http.Do(out)
	if err != nil {
		return answer{}, fmt.Errorf("%w from %s: %w", ErrUnreachable, target.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer)); err != nil {
		return answer{}, fmt.Errorf("%w from %s: %w", ErrUnreachable, target.Host, err)
	}
	if response.StatusCode/100 != 2 {
		return answer{}, &RefusalError{Host: target.Host, Route: req.route, Status: response.StatusCode, Text: reason(body)}
	}
	return answer{route: req.route, header: response.Header, body: body}, nil
}

// reason picks the explanation out of any of the forms of an error.
func reason(body []byte) string {
	var said struct{ Detail, Data, Message string }
	_ = json.Unmarshal(body, &said) // It may be plain text.
	return fmt.Sprintf("%.300s", cmp.Or(said.Detail, said.Data, said.Message, string(bytes.TrimSpace(body))))
}

// call decodes an answer, and takes it out of Nacos's envelope if it has one.
// An empty answer, which is how v1 says "absent", gives the zero T.
func call[T any](ctx context.Context, c *Client, req request) (value T, err error) {
	got, err := c.send(ctx, req)
	if err != nil {
		return value, err
	}
	return decode[T](c, got)
}

func decode[T any](c *Client, got answer) (value T, err error) {
	body := got.body
	var envelope struct {
		Code *int
		Data json.RawMessage
	}
	if bytes.HasPrefix(body, []byte("{")) && json.Unmarshal(body, &envelope) == nil && envelope.Code != nil {
		if *envelope.Code != 0 && *envelope.Code != http.StatusOK {
			return value, &RefusalError{Host: c.Host(), Route: got.route, Status: *envelope.Code, Text: reason(body)}
		}
		body = envelope.Data
	}
	if len(body) > 0 {
		if err := json.Unmarshal(body, &value); err != nil {
			return value, fmt.Errorf("read the answer of %s to %s: %w", c.Host(), got.route, err)
		}
	}
	return value, nil
}

// lookUp is call for what may be absent, which gives nil.
func lookUp[T any](ctx context.Context, c *Client, req request) (*T, error) {
	value, err := call[*T](ctx, c, req)
	if Status(err) == http.StatusNotFound {
		return nil, nil
	}
	return value, err
}

// confirm makes a write that Nacos answers with true or false.
func (c *Client) confirm(ctx context.Context, req request) error {
	got, err := c.send(ctx, req)
	if err != nil {
		return err
	}
	if done, err := decode[bool](c, got); err != nil || done {
		return err
	}
	return &RefusalError{Host: c.Host(), Route: got.route, Status: http.StatusOK, Text: "false"}
}

// Each calls do for 0 to n-1, Parallel at a time, and stops at the first error.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
