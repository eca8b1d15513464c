package nacosclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/apiclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Server is what a server turned out to be.
type Server struct {
	// Name is such as "Nacos 2.5.1".
	Name     string
	Rollcall bool
	// Major and Minor are Nacos's version. Rollcall is spoken to as Nacos 2.
	Major, Minor int
	// root is the context path.
	root string
}

// v3 is true where the older administrative APIs are off by default.
func (s Server) v3() bool { return s.Major >= 3 }

// Server identifies the server, the first time that it answers.
func (c *Client) Server(ctx context.Context) (Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		return *c.server, nil
	}
	roots := []string{"/nacos", ""}
	if path := c.nodes[0].Path; path != "" {
		roots = []string{path}
	}
	for _, root := range roots {
		for _, route := range []string{"GET /v1/console/server/state", "GET /v3/admin/core/state"} {
			server, err := c.identify(ctx, root, request{route: route})
			if err == nil {
				c.server = &server
				return server, nil
			}
			if errors.Is(err, ErrUnreachable) || errors.Is(err, ErrDenied) {
				return Server{}, err
			}
		}
	}
	return Server{}, fmt.Errorf("%s does not answer as Nacos or Rollcall: give the port and path that SDKs use, not those of Nacos 3's console", c.Host())
}

func (c *Client) identify(ctx context.Context, root string, req request) (Server, error) {
	got, err := c.sendAs(ctx, root, c.opts.Authorization, req)
	if errors.Is(err, ErrDenied) && c.opts.Username != "" {
		if err = c.logIn(ctx, root); err == nil {
			got, err = c.sendAs(ctx, root, c.login.header, req)
		}
	}
	if err != nil {
		return Server{}, err
	}
	state, err := decode[struct {
		Version  string
		Rollcall string `json:"rollcall_version"`
	}](c, got)
	if err != nil {
		return Server{}, err
	}
	if state.Rollcall != "" {
		return Server{Name: "Rollcall " + state.Rollcall, Rollcall: true, Major: 2, root: root}, nil
	}
	first, rest, _ := strings.Cut(state.Version, ".")
	second, _, _ := strings.Cut(rest, ".")
	major, err := strconv.Atoi(first)
	minor, _ := strconv.Atoi(second) // A version that does not say counts as the oldest.
	return Server{Name: "Nacos " + state.Version, Major: major, Minor: minor, root: root}, err
}

// leastLoginPause keeps a wrong password, or a missing right, from becoming a
// flood of logins.
const leastLoginPause = 5 * time.Second

type login struct {
	header      string
	err         error
	at, renewAt time.Time
}

// authorization returns the header to send, logging in if it is due or was refused.
func (c *Client) authorization(ctx context.Context, root, refused string) (string, error) {
	if c.opts.Username == "" {
		return c.opts.Authorization, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.login
	if (l.header == refused || time.Now().After(l.renewAt)) && time.Since(l.at) >= leastLoginPause {
		if err := c.logIn(ctx, root); err != nil {
			return "", err
		}
	}
	return l.header, l.err
}

func (c *Client) logIn(ctx context.Context, root string) error {
	req := request{route: "POST /v1/auth/users/login", params: params("username", c.opts.Username, "password", c.opts.Password)}
	got, err := c.sendAs(ctx, root, "", req)
	if lacksRoute(err) {
		req.route = "POST /v3/auth/user/login"
		got, err = c.sendAs(ctx, root, "", req)
	}
	if errors.Is(err, ErrUnreachable) {
		return err
	}
	var token wire.Login
	if err == nil {
		err = json.Unmarshal(got.body, &token)
	}
	now := time.Now()
	c.login = login{header: "Bearer " + token.Token, at: now, renewAt: now.Add(time.Duration(token.TTL) * time.Second / 2)}
	if err != nil { // Nacos answers an unknown user with status 500.
		c.login.err = fmt.Errorf("%w: the login as %q failed: %w", ErrDenied, c.opts.Username, err)
	}
	return c.login.err
}

// withLogin makes one call with the client's credentials. It logs in again once if a
// token is refused, as after a restart with a new key.
func (c *Client) withLogin(ctx context.Context, try func(server Server, node url.URL, authorization string) error) error {
	server, err := c.Server(ctx)
	if err != nil {
		return err
	}
	refused := ""
	for {
		authorization, errLogin := c.authorization(ctx, server.root, refused)
		if errLogin != nil || err != nil && authorization == refused {
			return cmp.Or(errLogin, err)
		}
		err = c.withFailover(ctx, func(node url.URL) error { return try(server, node, authorization) })
		if !errors.Is(err, ErrDenied) || refused != "" || authorization == "" {
			return err
		}
		refused = authorization
	}
}

// API carries out an operation on a Rollcall, with the client's nodes, login and errors.
func API[In, Out any](ctx context.Context, c *Client, op ops.Operation[In, Out], in In) (out Out, err error) {
	err = c.withLogin(ctx, func(_ Server, node url.URL, authorization string) error {
		ctx, cancel := context.WithTimeout(ctx, c.http.Timeout)
		defer cancel()
		out, err = apiclient.Call(ctx, &apiclient.Client{
			Server: node.Scheme + "://" + node.Host, Transport: c.http.Transport, Patience: c.http.Timeout, Authenticate: apiclient.Authorization(authorization),
		}, op, in)
		switch failure, failed := errors.AsType[*apiclient.Error](err); {
		case !failed:
			return err
		case failure.Status == 0:
			return fmt.Errorf("%w from %s: %w", ErrUnreachable, node.Host, failure.Cause)
		default:
			return &RefusalError{Host: node.Host, Route: op.Route, Status: failure.Status, Text: fmt.Sprintf("%.300s", failure.Cause)}
		}
	})
	return out, err
}
