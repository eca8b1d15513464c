package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
)

// instances runs the rounds for instances. Index 0 is Nacos, 1 Rollcall.
type instances struct {
	Options
	state   *state
	servers [2]*server
	pairing pairing
}

// A server is Nacos or Rollcall, with the mirrors on it.
type server struct {
	client  *nacosclient.Client
	mirrors mirroring
	// namespaces had services when it last answered.
	namespaces []string
	// planted is when this bridge last registered the canary, and renewed when it last sent its beat.
	planted, renewed time.Time
}

func newInstances(o Options, s *state) *instances {
	_, agreed := s.read()
	in := &instances{Options: o, state: s, pairing: pairing{agreed: agreed, tried: map[spot]*copying{}}}
	clients := [2]*nacosclient.Client{o.Old, o.New}
	for i, client := range clients {
		in.servers[i] = &server{client: client, mirrors: mirroring{origin: clients[1-i].Host(), outlive: o.Outlive, settle: o.Settle, mirrors: map[spot]*mirror{}}}
	}
	return in
}

func (in *instances) round(ctx context.Context, found problems) {
	var views [2]*view
	start := time.Now()
	for i, e := range in.servers {
		var err error
		if views[i], err = e.read(ctx, slices.Concat(in.servers[0].namespaces, in.servers[1].namespaces), in.Outlive); err != nil {
			found[e.client.Host()] = "the server cannot be read, so its instances stay mirrored as they were: " + describe(err)
			continue
		}
		if err := views[i].Unlisted; err != nil {
			found[e.client.Host()+" *"] = describe(err)
		}
		for namespace, err := range views[i].Unread {
			found[e.client.Host()+" "+namespace] = "the namespace cannot be read: " + describe(err)
		}
	}
	var actions [2][]action
	now := time.Now()
	if views[0] != nil && views[1] != nil {
		actions = in.pairing.plan(now, views, found)
		in.state.save(found, func(a *agreements) { a.Instances = maps.Clone(in.pairing.agreed) })
	}
	var wg sync.WaitGroup
	for i, e := range in.servers {
		if views[i] != nil {
			todo := slices.Concat(actions[i], e.mirrors.plan(now, views[1-i], views[i], found))
			wg.Go(func() { perform(ctx, e.client, todo, now.Sub(start), in.Logger) })
		}
	}
	wg.Wait()
}

func (e *server) read(ctx context.Context, also []string, outlive time.Duration) (*view, error) {
	snapshot, err := e.client.Snapshot(ctx, also...)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, service := range snapshot.Services {
		used[service.Key.Namespace] = true
	}
	e.namespaces = slices.Collect(maps.Keys(used))
	v := newView(snapshot)
	if err := e.tendCanary(ctx, v, outlive); err != nil {
		return nil, fmt.Errorf("register the bridge's own instance: %w", err)
	}
	return v, nil
}

// tendCanary keeps alive the canary: a disabled instance, which is gone when the server has
// lost its ephemeral ones. It sets v.since if it had to plant a new one. It renews by
// a beat, which brings back nothing after a restart.
func (e *server) tendCanary(ctx context.Context, v *view, outlive time.Duration) (err error) {
	now := time.Now()
	canary := func() importer.Registration {
		return marked(importer.Registration{
			Place:  catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1"}, Cluster: catalog.DefaultCluster}, // Port 0 cannot be called.
			Weight: 1, Healthy: true, Metadata: map[string]string{sinceKey: strconv.FormatInt(v.since, 10)},
		}, "canary", outlive)
	}
	if v.since != 0 {
		e.planted = time.Time{} // It has shown, so its absence will be news.
	}
	switch {
	case v.since == 0 && now.Sub(e.planted) < showTime:
		v.since = e.planted.UnixMilli()
	case v.since == 0:
		v.since = now.UnixMilli()
		if err = e.client.Register(ctx, drain.BridgeService(), canary()); err == nil {
			e.planted = now
		}
	case now.Sub(e.renewed) >= min(longestRenewal, outlive/4)/2:
		if err = e.client.Beat(ctx, drain.BridgeService(), canary()); err == nil {
			e.renewed = now
		}
	}
	return err
}
