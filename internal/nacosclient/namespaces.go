package nacosclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Namespaces lists those that were created, but not the default one.
func (c *Client) Namespaces(ctx context.Context) ([]config.Namespace, error) {
	req := request{route: "GET /v1/console/namespaces", v3: "GET /v3/admin/core/namespace/list"}
	rows, err := call[[]struct{ Namespace, NamespaceShowName, NamespaceDesc string }](ctx, c, req)
	var all []config.Namespace
	for _, row := range rows {
		if row.Namespace != "" && row.Namespace != config.DefaultNamespace {
			all = append(all, config.Namespace{ID: row.Namespace, Name: cmp.Or(row.NamespaceShowName, row.Namespace), Description: row.NamespaceDesc})
		}
	}
	return all, err
}

// Described completes a namespace of the list, in which Nacos 1.4 gives no description.
func (c *Client) Described(ctx context.Context, ns config.Namespace) (config.Namespace, error) {
	server, err := c.Server(ctx)
	if err != nil || server.Major > 1 {
		return ns, err
	}
	row, err := call[struct{ NamespaceDesc string }](ctx, c, request{route: "GET /v1/console/namespaces", params: params("show", "all", "namespaceId", ns.ID)})
	ns.Description = row.NamespaceDesc
	return ns, err
}

// CreateNamespace adds a namespace.
func (c *Client) CreateNamespace(ctx context.Context, ns config.Namespace) error {
	form := params("customNamespaceId", ns.ID, "namespaceId", ns.ID, "namespaceName", ns.Name, "namespaceDesc", ns.Description)
	return c.confirm(ctx, request{route: "POST /v1/console/namespaces", v3: "POST /v3/admin/core/namespace", params: form})
}

// namespaceIDs returns, in order, those that were created or named, and also.
func (c *Client) namespaceIDs(ctx context.Context, also []string) ([]string, error) {
	created, err := c.Namespaces(ctx)
	ids := slices.Concat([]string{config.DefaultNamespace}, c.opts.AlsoNamespaces, also)
	for _, ns := range created {
		ids = append(ids, ns.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

const (
	// listPause is between two lists of the namespaces, and clientPause between
	// two rounds of questions about every client.
	listPause   = 5 * time.Second
	clientPause = 30 * time.Second
	// eagerRounds is how often in a row a client is asked what it registers, which
	// leaves it five minutes to start. After that it is asked once in as many rounds.
	eagerRounds = 10
)

// An explorer finds the namespaces in which a Nacos has services. Those need not
// have been created, and then the list of namespaces lacks them.
type explorer struct {
	clients map[string]explored
	used    []string
	err     error
	next    time.Time
}

type explored struct {
	namespaces []string
	rounds     int
}

// NamespacesInUse lists those in which a Nacos has services, created or not. With
// an error, it lists those that are known.
func (c *Client) NamespacesInUse(ctx context.Context) ([]string, error) {
	server, err := c.Server(ctx)
	if err != nil || server.Rollcall {
		return nil, err
	}
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	used, err := c.catalog.explorer.namespaces(ctx, c, server)
	return slices.Clone(used), err
}

// namespaces looks again now and then. A failure stands until the next look.
func (e *explorer) namespaces(ctx context.Context, c *Client, server Server) ([]string, error) {
	if time.Now().Before(e.next) {
		return e.used, e.err
	}
	var used []string
	var err error
	pause := listPause
	if !server.v3() {
		used, err = searchServices(ctx, c)
	}
	if server.v3() || server.Major == 2 && err != nil { // Clients are listed from Nacos 2.2 on.
		pause = clientPause
		used, err = e.askClients(ctx, c)
	}
	if err != nil {
		pause, used = listPause, slices.Concat(used, e.used)
		err = fmt.Errorf("namespaces that were never created cannot be found, so their instances may be missed: %w", err)
	}
	slices.Sort(used)
	e.used, e.err, e.next = slices.Compact(used), err, time.Now().Add(pause)
	return e.used, e.err
}

// searchServices searches all namespaces for a name that no service has. The
// answer of Nacos 1 and 2 has an empty list for each.
func searchServices(ctx context.Context, c *Client) ([]string, error) {
	req := request{route: "GET /v1/ns/service/names", params: params("expr", "no-such-service@@@")}
	found, err := call[struct {
		Services map[string][]string
		Misnamed map[string][]string `json:"META-INF/services"` // So it is in Nacos 2.5.
	}](ctx, c, req)
	if err == nil && found.Services == nil && found.Misnamed == nil {
		err = fmt.Errorf("%s answered %s without a list", c.Host(), req.route)
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(found.Services)), maps.Keys(found.Misnamed)), err
}

func (e *explorer) askClients(ctx context.Context, c *Client) (used []string, err error) {
	ids, err := call[[]string](ctx, c, request{route: "GET /v2/ns/client/list", v3: "GET /v3/admin/ns/client/list"})
	if err != nil {
		return nil, err
	}
	found, refusals := make([]explored, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		found[i] = e.clients[id]
	}
	err = Each(ctx, len(ids), func(ctx context.Context, i int) error {
		refusals[i] = found[i].ask(ctx, c, ids[i])
		if errors.Is(refusals[i], ErrUnreachable) {
			return refusals[i]
		}
		return nil
	})
	e.clients = make(map[string]explored, len(ids))
	for i, id := range ids {
		e.clients[id], used = found[i], append(used, found[i].namespaces...)
	}
	return used, cmp.Or(err, cmp.Or(refusals...))
}

func (x *explored) ask(ctx context.Context, c *Client, id string) error {
	if len(x.namespaces) > 0 || x.rounds >= eagerRounds && x.rounds%eagerRounds != 0 {
		x.rounds++
		return nil
	}
	req := request{route: "GET /v2/ns/client/publish/list", v3: "GET /v3/admin/ns/client/publish/list", params: params("clientId", id)}
	rows, err := call[[]struct{ Namespace, NamespaceID string }](ctx, c, req)
	if err != nil && Status(err) != http.StatusNotFound { // A client may have left since the list.
		return err
	}
	for _, row := range rows {
		x.namespaces = append(x.namespaces, cmp.Or(row.Namespace, row.NamespaceID, catalog.DefaultNamespace))
	}
	x.namespaces, x.rounds = slices.Compact(x.namespaces), x.rounds+1
	return nil
}
