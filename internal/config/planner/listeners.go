package planner

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// namedClients is how many listeners a plan names.
const namedClients = 200

// countListeners asks the nodes once, and counts who is served another version afterwards.
func (d *description) countListeners(ctx context.Context, hub *listen.Hub) {
	concerned := map[config.Key]bool{}
	for at, s := range d.subjects {
		if s.Withheld == nil && (at.gray != "" || s.from != s.to) {
			concerned[at.key] = true
		}
	}
	if len(concerned) == 0 {
		return
	}
	readers, doubt := hub.Readers(ctx, slices.Collect(maps.Keys(concerned)))
	if !doubt.IsZero() {
		d.plan.Warnings = append(d.plan.Warnings, doubt)
	}
	all, byRollout := map[string]bool{}, map[config.Key]map[string]bool{}
	for _, r := range d.Rollouts {
		byRollout[r.Subject] = map[string]bool{}
	}
	for i := range d.plan.Items {
		item := &d.plan.Items[i]
		s, shown := d.subjectOf(item)
		if !shown {
			continue
		}
		for _, client := range s.switching(item.Gray, readers[s.Before.Key]) {
			item.Listeners++
			all[client] = true
			if clients := byRollout[s.rollout()]; clients != nil {
				clients[client] = true
			}
		}
	}
	for i, item := range d.plan.Items {
		if item.Kind == plan.Rollout {
			d.plan.Items[i].Listeners = len(byRollout[config.Key{Namespace: item.Namespace, Group: item.Group, DataID: item.Name}])
		}
	}
	d.plan.Listeners, d.plan.Clients = len(all), slices.Sorted(maps.Keys(all))[:min(len(all), namedClients)]
}

// switching returns the clients that come to the version of that name, or leave it.
func (s subject) switching(gray string, readers map[string]config.Reader) (clients []string) {
	for client, reader := range readers {
		from, to := s.Before.Serve(reader), s.After.Serve(reader)
		if orNone(from).ID != orNone(to).ID && (from != nil && from.Gray == gray || to != nil && to.Gray == gray) {
			clients = append(clients, client)
		}
	}
	return clients
}

// rollout returns the subject of the rollout that the config is in before or after, if any.
func (s subject) rollout() config.Key {
	for _, c := range []*config.Config{s.After, s.Before} {
		if staged := c.Gray(config.Staged); staged != nil {
			return staged.Rollout
		}
	}
	return config.Key{}
}
