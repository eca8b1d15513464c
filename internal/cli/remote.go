package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/apiclient"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// remote has the flags of every command that talks to a node. A command embeds it.
type remote struct {
	Server string `short:"s" default:"http://127.0.0.1:8848" help:"URL of any node."`
	JSON   bool   `help:"Print JSON."`
	credentials
}

// request has the arguments of a command that are just those of an operation's request.
type request[In any] struct {
	In In `embed:""`
	remote
}

// serverURL is --server with a scheme and without a path.
func (r *remote) serverURL() string {
	return withScheme(strings.TrimSuffix(strings.TrimRight(r.Server, "/"), "/nacos"))
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

// client returns the client of the node that the flags name.
func (r *remote) client() (*apiclient.Client, error) {
	server := r.serverURL()
	config, err := r.tlsConfig(server)
	return &apiclient.Client{Server: server, Transport: apiclient.NewTransport(config), Authenticate: r.authenticate}, err
}

// do carries out an operation on the node.
func do[In, Out any](ctx context.Context, r *remote, op ops.Operation[In, Out], in In) (out Out, err error) {
	client, err := r.client()
	if err == nil {
		out, err = apiclient.Call(ctx, client, op, in)
	}
	return out, withAdvice(err)
}

// open is do for an ops.File or an ops.Stream.
func open[In, Out any](ctx context.Context, r *remote, op ops.Operation[In, Out], in In) (body io.ReadCloser, err error) {
	client, err := r.client()
	if err == nil {
		body, err = apiclient.Open(ctx, client, op, in)
	}
	return body, withAdvice(err)
}

// report is do, and then prints the result: as JSON if that was asked for, else with text.
func report[In, Out any](ctx context.Context, t *terminal, r *remote, op ops.Operation[In, Out], in In, text func(Out)) (Out, error) {
	out, err := do(ctx, r, op, in)
	switch {
	case err != nil:
		t.printAwaiting(r, err)
	case r.JSON:
		t.json(out)
	default:
		text(out)
	}
	return out, err
}

// show is report for a command that succeeds whatever the result is.
func show[In, Out any](ctx context.Context, t *terminal, r *remote, op ops.Operation[In, Out], in In, text func(Out)) error {
	_, err := report(ctx, t, r, op, in, text)
	return err
}

// change is show for an operation without a result. done says what happened.
func change[In any](ctx context.Context, t *terminal, r *remote, op ops.Operation[In, ops.None], in In, done string, args ...any) error {
	return show(ctx, t, r, op, in, func(ops.None) { t.printf(done, args...) })
}

func withAdvice(err error) error {
	switch {
	case errors.Is(err, apiclient.ErrNoAnswer):
		return fmt.Errorf("%w (set --server or ROLLCALL_SERVER)", err)
	case fault.KindOf(err) == fault.Unauthenticated && !errors.Is(err, auth.ErrWrongPassword):
		return fmt.Errorf("%w (see `rollcall login`)", err)
	}
	return err
}
