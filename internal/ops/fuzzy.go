package ops

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

// Fuzzy are the watches on the names of services and configs.
type Fuzzy struct {
	gate  auth.Gate
	names names
	hub   *fuzzy.Hub
}

// NewFuzzy is called before the log starts. Its Run method must be running.
func NewFuzzy(services *Naming, configs *Configs, metrics prometheus.Registerer) *Fuzzy {
	f := &Fuzzy{gate: services.gate, names: names{services.service, configs.store}}
	f.hub = fuzzy.NewHub(f.names, metrics)
	services.service.Watch(func(key catalog.ServiceKey) { f.hub.Changed(serviceResource(key)) })
	configs.store.OnChange(func(keys []config.Key) {
		for _, key := range keys {
			f.hub.Changed(configResource(key))
		}
	})
	return f
}

// Run passes changes on to the watches until ctx ends.
func (f *Fuzzy) Run(ctx context.Context) { f.hub.Run(ctx) }

// FuzzySession are the watches of one connection. Opening one grants nothing.
type FuzzySession struct {
	fuzzy   *Fuzzy
	session *fuzzy.Session
}

// Open starts the session of a connection, whose pushes go to sink.
func (f *Fuzzy) Open(sink fuzzy.Sink) *FuzzySession { return &FuzzySession{f, f.hub.Open(sink)} }

// Close ends the session's watches.
func (s *FuzzySession) Close() { s.session.Close() }

// Watch starts or renews a watch. It tells only of what the caller may read.
func (s *FuzzySession) Watch(ctx context.Context, caller auth.Caller, request fuzzy.Request) error {
	who, err := s.admit(ctx, caller, request.Pattern)
	if err != nil {
		return err
	}
	names := s.fuzzy.names
	if request.Pattern.Area == auth.Naming && !names.services.Ready() {
		return naming.ErrWarmingUp
	}
	if request.Pattern.Area == auth.Config && !names.configs.Sync(ctx) {
		// A config that this node lacks may be one that it has not heard of yet.
		request.Known = slices.DeleteFunc(slices.Clone(request.Known), func(key fuzzy.Key) bool {
			return !who.Can(auth.Read, key) || !names.Exists(key)
		})
	}
	return s.session.Watch(request, func(key fuzzy.Key) bool { return who.Can(auth.Read, key) })
}

// Cancel ends a watch.
func (s *FuzzySession) Cancel(ctx context.Context, caller auth.Caller, pattern fuzzy.Pattern) error {
	_, err := s.admit(ctx, caller, pattern)
	if err == nil {
		s.session.Cancel(pattern)
	}
	return err
}

func (s *FuzzySession) admit(ctx context.Context, caller auth.Caller, pattern fuzzy.Pattern) (auth.Principal, error) {
	if err := pattern.Check(); err != nil {
		return nil, err
	}
	// Any user may watch. Where refusals are only observed, a caller without a login goes on the report.
	who, err := s.fuzzy.gate.Identify(ctx, caller)
	if err == nil && who.Name() == "" {
		err = who.Require(auth.Read, auth.Resource(pattern))
	}
	return who, err
}

// names implements fuzzy.Source. A config with only gray versions does not count.
type names struct {
	services *naming.Service
	configs  *config.Store
}

func (n names) Keys(area auth.Area, namespace string) (keys []fuzzy.Key) {
	if area == auth.Naming {
		for _, service := range n.services.Services(namespace) {
			keys = append(keys, serviceResource(service.Key))
		}
		return keys
	}
	for _, c := range n.configs.All() {
		if c.Namespace == namespace && c.Main != nil {
			keys = append(keys, configResource(c.Key))
		}
	}
	return keys
}

func (n names) Exists(key fuzzy.Key) bool {
	if key.Area == auth.Naming {
		_, exists := n.services.Summary(catalog.ServiceKey{Namespace: key.Namespace, Group: key.Group, Name: key.Name})
		return exists
	}
	return config.Main(n.configs.Lookup(config.Key{Namespace: key.Namespace, Group: key.Group, DataID: key.Name})) != nil
}
