package side

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/registry"
)

const (
	explorePause = 30 * time.Second
	// mostQuestions is how often a client is asked before it counts as one that
	// only subscribes. That leaves it five minutes to start.
	mostQuestions = 10
)

// An explorer finds the namespaces in which the clients of a Nacos 2 or 3
// register. Those need not have been created, and then no list has them.
type explorer struct {
	clients map[string]explored
	used    []string
	at      time.Time
}

type explored struct {
	namespaces []string
	questions  int
}

// namespaces looks again now and then, and leaves what fails to the next time.
func (e *explorer) namespaces(ctx context.Context, c *Client, server Server) []string {
	if server.Major < 2 || time.Since(e.at) < explorePause {
		return e.used
	}
	e.at = time.Now()
	base := "GET /v2/ns/client"
	if server.v3() {
		base = "GET /v3/admin/ns/client"
	}
	ids, err := call[[]string](ctx, c, request{route: base + "/list"})
	if err != nil {
		return e.used
	}
	found := make([]explored, len(ids))
	for i, id := range ids {
		found[i] = e.clients[id]
	}
	_ = Each(ctx, len(ids), func(ctx context.Context, i int) error { return found[i].ask(ctx, c, base, ids[i]) })
	used := map[string]bool{}
	e.clients = make(map[string]explored, len(ids))
	for i, id := range ids {
		e.clients[id] = found[i]
		for _, namespace := range found[i].namespaces {
			used[namespace] = true
		}
	}
	e.used = slices.Collect(maps.Keys(used))
	return e.used
}

func (x *explored) ask(ctx context.Context, c *Client, base, id string) error {
	if len(x.namespaces) > 0 || x.questions >= mostQuestions {
		return nil
	}
	rows, err := call[[]struct{ Namespace, NamespaceID string }](ctx, c, request{route: base + "/publish/list", params: params("clientId", id)})
	if errors.Is(err, ErrUnreachable) {
		return err
	}
	for _, row := range rows {
		x.namespaces = append(x.namespaces, cmp.Or(row.Namespace, row.NamespaceID, registry.DefaultNamespace))
	}
	x.namespaces, x.questions = slices.Compact(x.namespaces), x.questions+1
	return nil
}
