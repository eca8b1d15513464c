// Package apiclient calls the operations of a node through /api/v1.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// answerTimeout is how long a node may take to begin its answer, beside the
// time that the request asks it to wait.
const answerTimeout = 30 * time.Second

// maxAnswer fits a list of a million instances.
const maxAnswer = 512 << 20

// ErrNoAnswer means that a request changed nothing, and got no answer.
var ErrNoAnswer = fault.Define(fault.Unavailable, "no-answer")

// An Error is a call that got no answer, or was refused. It reads as, and unwraps to,
// what a user is to be told.
type Error struct {
	error
	// Status is that of the answer, or 0 if there was none.
	Status int
	// Cause is the error of the network, or the words of the refusal.
	Cause error
}

func (e *Error) Unwrap() error { return e.error }

// A Client calls one node.
type Client struct {
	// Server is the node's URL, without a path.
	Server    string
	Transport http.RoundTripper
	// Authenticate, unless nil, adds the credentials to each request.
	Authenticate func(*http.Request) error
	// Patience replaces answerTimeout, unless it is zero.
	Patience time.Duration
}

// Authorization returns an Authenticate that sends that header, unless it is empty.
func Authorization(header string) func(*http.Request) error {
	return func(r *http.Request) error {
		if header != "" {
			r.Header.Set("Authorization", header)
		}
		return nil
	}
}

// NewTransport returns a Transport for a few calls. Each has its own connection,
// so that one which the node closed meanwhile does not leave a change in doubt.
func NewTransport(config *tls.Config) *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: config}
}

// Call carries out an operation on the node. A refusal comes back as an *Error around a *fault.Error.
func Call[In, Out any](ctx context.Context, c *Client, op ops.Operation[In, Out], in In) (out Out, err error) {
	body, err := Open(ctx, c, op, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	text, err := io.ReadAll(http.MaxBytesReader(nil, body, maxAnswer))
	if err != nil {
		return out, &Error{fmt.Errorf("read the answer of %s: %w", c.Server, err), 0, err}
	} else if len(text) == 0 {
		return out, nil
	}
	if err := json.Unmarshal(text, &out); err != nil {
		return out, fmt.Errorf("read the answer of %s: %w", c.Server, err)
	}
	return out, nil
}

// Open is Call for an ops.File or an ops.Stream. It returns the body of the answer.
func Open[In, Out any](ctx context.Context, c *Client, op ops.Operation[In, Out], in In) (io.ReadCloser, error) {
	request, err := newRequest(ctx, c.Server, op.Route, in)
	if err == nil && c.Authenticate != nil {
		err = c.Authenticate(request)
	}
	if err != nil {
		return nil, err
	}
	wait := cmp.Or(c.Patience, answerTimeout)
	if waiter, ok := any(in).(ops.Waiter); ok {
		wait += waiter.Waits()
	}
	preview, _ := any(in).(ops.Preview)
	changes := request.Method != http.MethodGet && op.Access != ops.Public && (preview == nil || !preview.ChangesNothing())
	response, sent, err := c.send(request, wait)
	switch {
	case err != nil && sent && changes:
		return nil, &Error{durable.ErrInDoubt.With("api.in-doubt", request.URL.Host, err), 0, err}
	case err != nil:
		return nil, &Error{ErrNoAnswer.With("api.no-answer", request.URL.Host, err), 0, err}
	}
	// A proxy gives these when the node behind it does not answer. The node's own 504 is an ops.Partial.
	lost := response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusGatewayTimeout
	if _, partial := any(new(Out)).(ops.Partial); response.StatusCode/100 == 2 || lost && partial && response.Header.Get("Content-Type") == "application/json" {
		return response.Body, nil
	}
	defer response.Body.Close()
	refused := refusal(response)
	if lost && changes {
		return nil, &Error{durable.ErrInDoubt.With("api.in-doubt", request.URL.Host, refused), response.StatusCode, refused}
	}
	return nil, &Error{refused, response.StatusCode, refused}
}

// send waits for the beginning of the answer, and reports whether the whole request went out.
func (c *Client) send(request *http.Request, wait time.Duration) (_ *http.Response, sent bool, _ error) {
	var wrote atomic.Bool
	ctx, cancel := context.WithCancelCause(request.Context())
	late := time.AfterFunc(wait, func() { cancel(fmt.Errorf("waited for %v", wait)) })
	defer late.Stop()
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) {
		wrote.Store(info.Err == nil)
		late.Reset(wait)
	}}
	response, err := c.Transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		cancel(nil)
		return nil, wrote.Load(), err
	}
	response.Body = cancelling{response.Body, cancel}
	return response, true, nil
}

// cancelling ends a request's context with its body.
type cancelling struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (c cancelling) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

func refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var problem huma.ErrorModel
	if err := json.Unmarshal(text, &problem); err != nil || problem.Detail == "" {
		return fmt.Errorf("the server answered %s: %.500s", response.Status, bytes.TrimSpace(text))
	}
	f := &fault.Error{Kind: fault.Invalid, Message: problem.Detail}
	if name, ok := strings.CutPrefix(problem.Type, "urn:rollcall:"); ok {
		kind, code, _ := strings.Cut(name, ":")
		f.Kind, f.Code = fault.Kind(kind), code
	}
	for _, detail := range problem.Errors {
		f.Message += fmt.Sprintf("; %s: %s", detail.Location, detail.Message)
	}
	var id uint64
	if _, err := fmt.Sscanf(problem.Instance, "/api/v1/change?id=%d", &id); err == nil {
		return config.AwaitingError{Err: f, ID: id}
	}
	return f
}
