package nacosclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/rollcall-registry/rollcall/internal/apiclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// API carries out an operation on a Rollcall, with the client's nodes, login and errors.
func API[In, Out any](ctx context.Context, c *Client, op ops.Operation[In, Out], in In) (out Out, err error) {
	err = c.withLogin(ctx, func(_ Server, node url.URL, authorization string) error {
		ctx, cancel := context.WithTimeout(ctx, c.http.Timeout)
		defer cancel()
		out, err = apiclient.Call(ctx, &apiclient.Client{
			Server: node.Scheme + "://" + node.Host, Transport: c.http.Transport, Patience: c.http.Timeout, Authorization: authorization,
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
