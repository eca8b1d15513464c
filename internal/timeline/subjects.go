package timeline

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// A subject is the part of an event that decides who may see it.
type subject struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group,omitempty"`
	Service   string `json:"service,omitempty"`
	DataID    string `json:"dataId,omitempty"`
}

func (s *Store) subjects(context.Context, peer.ID, struct{}) ([]subject, error) {
	entries, _ := s.snapshot()
	found := map[subject]bool{}
	for e := range timeslice.Values(entries, 1) {
		if e.Namespace != "" {
			found[subject{e.Namespace, e.Group, e.Service, e.DataID}] = true
		}
	}
	return slices.Collect(maps.Keys(found)), nil
}

// Namespaces returns, in order, those that have a visible event, whether or not they exist.
func (m *Merged) Namespaces(ctx context.Context, visible func(Event) bool) []string {
	found := map[string]bool{}
	for _, reply := range m.subjects.Gather(ctx, struct{}{}) {
		for _, s := range reply.Answer {
			if !found[s.Namespace] && visible(Event{Namespace: s.Namespace, Group: s.Group, Service: s.Service, DataID: s.DataID}) {
				found[s.Namespace] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
