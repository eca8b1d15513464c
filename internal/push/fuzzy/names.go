package fuzzy

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Names is the Hub of the names of services and configs. A config with only gray
// versions does not count.
type Names struct {
	*Hub
	services *naming.Service
	configs  *config.Store
}

// NewNames is called before the log starts. Its Run method must be running.
func NewNames(services *naming.Service, configs *config.Store, metrics prometheus.Registerer) *Names {
	n := &Names{services: services, configs: configs}
	n.Hub = NewHub(n, metrics)
	services.Instances.Watch(func(key catalog.ServiceKey) { n.Changed(naming.ResourceOf(key)) })
	configs.OnChange(func(keys []config.Key) {
		for _, key := range keys {
			n.Changed(key.Resource())
		}
	})
	return n
}

// Watch is Session.Watch, which never calls a name gone because this node is behind.
func (n *Names) Watch(ctx context.Context, session *Session, request Request, allowed func(Key) bool) error {
	if request.Pattern.Area == auth.Naming && !n.services.Ready() {
		return naming.ErrWarmingUp
	}
	if request.Pattern.Area == auth.Config && !n.configs.Sync(ctx) {
		// A config that this node lacks may be one that it has not heard of yet.
		request.Known = slices.DeleteFunc(slices.Clone(request.Known), func(key Key) bool { return !allowed(key) || !n.Exists(key) })
	}
	return session.Watch(request, allowed)
}

// Keys implements Source.
func (n *Names) Keys(area auth.Area, namespace string) (keys []Key) {
	if area == auth.Naming {
		for _, service := range n.services.Instances.Services(namespace) {
			keys = append(keys, naming.ResourceOf(service.Key))
		}
		return keys
	}
	for _, c := range n.configs.All() {
		if c.Namespace == namespace && c.Main != nil {
			keys = append(keys, c.Resource())
		}
	}
	return keys
}

// Exists implements Source.
func (n *Names) Exists(key Key) bool {
	if key.Area == auth.Naming {
		_, exists := n.services.Instances.Summary(catalog.ServiceKey{Namespace: key.Namespace, Group: key.Group, Name: key.Name})
		return exists
	}
	return config.Main(n.configs.Lookup(config.Key{Namespace: key.Namespace, Group: key.Group, DataID: key.Name})) != nil
}
