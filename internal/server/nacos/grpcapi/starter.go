package grpcapi

import (
	"context"
	"maps"
	"net/url"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Rollcall's Java library adds two things to the protocol, on the SDK's own connections.

const (
	// typeConfirm is answered as a health check is, since an SDK reads only the responses that it knows.
	typeConfirm = "RollcallConfirmRequest"
	// Every call has these headers. Older SDKs cannot put a name or labels in the
	// setup, and none puts labels in that of a naming connection. Both are URL-encoded.
	appHeader, labelsHeader = "rollcall-app", "rollcall-labels"
	// maxLabelsHeader bounds the labels, which are kept.
	maxLabelsHeader = 8 << 10
)

// who returns the client, with what it has said of itself since the setup.
func (c *conn) who() auth.Client {
	if introduced := c.introduced.Load(); introduced != nil {
		return *introduced
	}
	return c.client
}

// introduce takes the name and the labels from the first call that has them.
func (c *conn) introduce(headers map[string]string) {
	if headers[appHeader] == "" || c.state() != live || c.introduced.Load() != nil {
		return
	}
	app, err := url.QueryUnescape(headers[appHeader])
	if err != nil {
		return
	}
	client := c.client
	client.App = shorten(app)
	if text := headers[labelsHeader]; text != "" && len(text) <= maxLabelsHeader {
		labels, _ := url.ParseQuery(text) // It returns those that it could read.
		client.Labels = map[string]string{}
		for name := range labels {
			client.Labels[name] = labels.Get(name)
		}
		maps.Copy(client.Labels, c.client.Labels)
	}
	first := c.introduced.CompareAndSwap(nil, &client)
	if first {
		c.session.Introduce(client)
	}
}

// A confirmRequest that names no service only finds out whether the server is Rollcall.
type confirmRequest struct {
	wire.Service
	Clusters    string         `json:"clusters"`
	LastRefTime int64          `json:"lastRefTime"`
	Calling     []catalog.Addr `json:"calling"`
	Stopped     bool           `json:"stopped"`
}

func confirm(ctx context.Context, c call, req confirmRequest) (any, error) {
	confirmation := naming.Confirmation{
		Service: serviceKey(req.Service), Clusters: req.Clusters, Millis: req.LastRefTime, Calling: req.Calling, Stopped: req.Stopped,
	}
	_, err := ops.Confirm.Do(ctx, c.ops, c.caller(), ops.SessionConfirmation{Confirmation: confirmation, Session: c.conn.session})
	return wire.OK(), err
}
