package bridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// Client is an IP address that uses a server. Nacos does not tell the processes
// of one address apart.
type Client struct {
	IP string `json:"ip"`
	// Apps are the names that its subscribers give.
	Apps []string `json:"apps,omitempty"`
	// Provides, Subscribes and Listens name services, services and configs.
	Provides   []string `json:"provides,omitempty"`
	Subscribes []string `json:"subscribes,omitempty"`
	Listens    []string `json:"listens,omitempty"`
}

// Clients lists who registers ephemeral instances, subscribes or listens on a server.
func Clients(ctx context.Context, on *nacosclient.Client, also ...string) ([]Client, error) {
	snapshot, errServices := on.Snapshot(ctx, also...)
	configs, errConfigs := on.Configs(ctx, also...)
	if err := cmp.Or(errServices, errConfigs); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	byIP := map[string]*Client{}
	note := func(ip string, change func(*Client)) {
		mu.Lock()
		defer mu.Unlock()
		byIP[ip] = cmp.Or(byIP[ip], &Client{IP: ip})
		change(byIP[ip])
	}
	for at := range newView(snapshot).natives {
		note(at.addr.IP, func(c *Client) { c.Provides = append(c.Provides, at.service.String()) })
	}
	errServices = nacosclient.Each(ctx, len(snapshot.Services), func(ctx context.Context, i int) error {
		key := snapshot.Services[i].Key
		subscribers, err := on.Subscribers(ctx, key)
		for _, s := range subscribers {
			note(s.IP, func(c *Client) {
				c.Subscribes, c.Apps = append(c.Subscribes, key.String()), append(c.Apps, cmp.Or(s.App, s.AppName))
			})
		}
		return err
	})
	errConfigs = nacosclient.Each(ctx, len(configs), func(ctx context.Context, i int) error {
		ips, err := on.Listeners(ctx, configs[i])
		for _, ip := range ips {
			note(ip, func(c *Client) { c.Listens = append(c.Listens, configs[i].Key.String()) })
		}
		return err
	})
	clients := []Client{}
	for _, ip := range slices.Sorted(maps.Keys(byIP)) {
		c := byIP[ip]
		c.Apps = slices.DeleteFunc(c.Apps, func(app string) bool { return app == "" || app == "unknown" || app == "-" })
		for _, names := range []*[]string{&c.Apps, &c.Provides, &c.Subscribes, &c.Listens} {
			*names = slices.Compact(slices.Sorted(slices.Values(*names)))
		}
		clients = append(clients, *c)
	}
	return clients, cmp.Or(errServices, errConfigs)
}

// census returns a round that logs who is still on Nacos, whenever that has changed.
func census(o Options) func(context.Context, problems) {
	const named = 20
	var last *string
	return func(ctx context.Context, found problems) {
		clients, err := Clients(ctx, o.Old)
		if err != nil {
			found["clients"] = "Nacos's clients cannot be listed: " + describe(err)
			return
		}
		var ips []string
		for _, client := range clients {
			ips = append(ips, client.IP)
		}
		if all := strings.Join(ips, " "); last == nil || *last != all {
			last = &all
			o.Logger.Info("clients still on Nacos", "count", len(ips), "first", strings.Join(ips[:min(named, len(ips))], " "))
		}
	}
}

// Status is how far a move has come.
type Status struct {
	// Old and New are the clients of each server.
	Old []Client `json:"old"`
	New []Client `json:"new"`
	// Gaps are what callers would find on one server and not on the other.
	Gaps []Gap `json:"gaps"`
}

// Gap is one instance or config on which the servers differ, or a namespace in which they may.
type Gap struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	How  string `json:"how"`
}

// Inspect reads the status from the two servers. It needs no running bridge, and writes nothing.
func Inspect(ctx context.Context, old, fresh *nacosclient.Client) (s Status, err error) {
	var snapshots [2]nacosclient.Snapshot
	if snapshots[1], err = fresh.Snapshot(ctx); err != nil {
		return s, err
	}
	var also []string
	for _, service := range snapshots[1].Services {
		also = append(also, service.Key.Namespace)
	}
	if snapshots[0], err = old.Snapshot(ctx, also...); err != nil {
		return s, err
	}
	pairs, err := listBoth(ctx, old, fresh, nil)
	if err != nil {
		return s, err
	}
	s.Gaps = instanceGaps(snapshots)
	for key, pair := range pairs {
		if pair[0].MD5 != pair[1].MD5 {
			if _, same, _ := sameText(ctx, old, fresh, pair[0], pair[1]); !same { // What cannot be read stays a gap.
				s.Gaps = appendGap(s.Gaps, "config", key.String(), [2]string{pair[0].MD5, pair[1].MD5})
			}
		}
		also = append(also, key.Namespace)
	}
	slices.SortFunc(s.Gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	if s.Old, err = Clients(ctx, old, also...); err != nil {
		return s, err
	}
	s.New, err = Clients(ctx, fresh)
	return s, err
}

func instanceGaps(snapshots [2]nacosclient.Snapshot) []Gap {
	gaps, shown := []Gap{}, map[spot][2]string{}
	for n, snapshot := range snapshots {
		v := newView(snapshot)
		for _, kind := range []map[spot]importer.Registration{v.mirrors, v.natives, v.persistent} {
			for at, i := range kind {
				pair := shown[at]
				pair[n] = fmt.Sprintf("weight=%v enabled=%v healthy=%v", i.Weight, i.Enabled, i.Healthy)
				shown[at] = pair
			}
		}
		on := [2]string{"on Nacos, ", "on Rollcall, "}[n]
		if snapshot.Unlisted != nil {
			gaps = append(gaps, Gap{Kind: "namespace", Name: "*", How: on + snapshot.Unlisted.Error()})
		}
		for namespace, err := range snapshot.Unread {
			gaps = append(gaps, Gap{Kind: "namespace", Name: namespace, How: on + "it cannot be read: " + err.Error()})
		}
	}
	for at, pair := range shown {
		gaps = appendGap(gaps, "instance", at.String(), pair)
	}
	return gaps
}

// appendGap adds a gap if the servers differ. An empty text means that a server lacks the thing.
func appendGap(gaps []Gap, kind, name string, has [2]string) []Gap {
	gap := Gap{Kind: kind, Name: name, How: fmt.Sprintf("Nacos: %s; Rollcall: %s", has[0], has[1])}
	switch {
	case has[0] == has[1]:
		return gaps
	case has[0] == "":
		gap.How = "only on Rollcall"
	case has[1] == "":
		gap.How = "only on Nacos"
	}
	return append(gaps, gap)
}
