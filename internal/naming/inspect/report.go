// Package inspect describes the registry to operators: a service across all nodes,
// what happened to it, and the clients of the cluster. It changes nothing.
package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// An Inspector describes the services of one registry.
type Inspector struct {
	Registry *naming.Service
	Timeline *timeline.Merged
	// Mesh is nil unless the node serves xDS or DNS.
	Mesh func(catalog.ServiceKey) MeshReport
}

// MeshReport is how a service appears in the mesh, and what of it is left out.
type MeshReport struct {
	// Hosts are of the form host:port.
	Hosts    []string `json:"hosts,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// ServiceOverview counts the instances of a service.
type ServiceOverview struct {
	Service   catalog.ServiceKey `json:"service"`
	Ephemeral bool               `json:"ephemeral"`
	Instances int                `json:"instances"`
	// Serving are healthy, enabled, not drained and of a weight above 0. Held ones count too.
	Serving int   `json:"serving"`
	Held    int   `json:"held"`
	Drained int   `json:"drained"`
	Given   Given `json:"given"`
}

// ServiceReport has the three facts about a service: what is registered, what
// is healthy, and who knows.
type ServiceReport struct {
	Service     catalog.ServiceKey `json:"service"`
	Exists      bool               `json:"exists"`
	Instances   []InstanceReport   `json:"instances"`
	Subscribers []SubscriberReport `json:"subscribers"`
	Given       Given              `json:"given"`
	// Agree is false while the nodes that answer serve different lists.
	Agree       bool     `json:"agree"`
	Unreachable []string `json:"unreachable,omitempty"`
	// Mesh is empty unless this node serves xDS or DNS.
	Mesh MeshReport `json:"mesh,omitzero"`
}

// InstanceReport is an instance with the reasons for its state.
type InstanceReport struct {
	catalog.Instance
	Held    bool `json:"held"`
	Drained bool `json:"drained"`
	// Evidence says, in words, what its health rests on.
	Evidence message.Message `json:"evidence"`
	// By, Since and Node describe the session of an ephemeral instance.
	By    ephemeral.Publisher `json:"by,omitzero"`
	Since time.Time           `json:"since,omitzero"`
	Node  string              `json:"node,omitempty"`
}

// SubscriberState says whether a subscriber has the current list.
type SubscriberState string

// The states of a subscriber.
const (
	SubscriberCurrent SubscriberState = "current" // It acknowledged the current list.
	SubscriberPending SubscriberState = "pending" // A push is under way.
	SubscriberLagging SubscriberState = "lagging" // It has left a push unanswered for too long.
	SubscriberPolls   SubscriberState = "polls"   // It asks by itself, and acknowledges nothing.
)

// SubscriberReport is one client that follows a service.
type SubscriberReport struct {
	Client auth.Client     `json:"client"`
	Via    naming.Via      `json:"via"`
	Node   string          `json:"node"`
	State  SubscriberState `json:"state"`
	Detail message.Message `json:"detail"`
	// Confirms is true if it confirms drains for itself, as one with Rollcall's starter does.
	Confirms bool `json:"confirms"`
}

// Overview counts the instances of a service.
func Overview(detail naming.Detail) ServiceOverview {
	o := ServiceOverview{Service: detail.Key, Ephemeral: detail.Settings.Ephemeral, Instances: len(detail.Instances), Given: givenOf(detail)}
	claims := bestClaims(detail.Claims)
	for _, listing := range detail.Instances {
		if listing.Serves() {
			o.Serving++
		}
		if claims[listing.Place].Hold != "" {
			o.Held++
		}
		if listing.Drained {
			o.Drained++
		}
	}
	return o
}

// Report asks every node about a service, which may be gone.
func (x *Inspector) Report(ctx context.Context, key catalog.ServiceKey) ServiceReport {
	replies := x.Registry.Inspect(ctx, naming.Question{Service: key})
	detail, exists := x.Registry.Instances.Detail(key)
	report := ServiceReport{Service: key, Exists: exists, Given: givenOf(detail), Instances: []InstanceReport{}, Subscribers: subscribersIn(replies)}
	for i, s := range report.Subscribers {
		report.Subscribers[i].Client = x.Registry.Instances.Named(s.Client)
	}
	addresses, digests := map[peer.ID]string{}, map[uint64]bool{}
	var judged []ephemeral.Status
	checks := map[catalog.Addr]naming.Checked{}
	for _, reply := range replies {
		addresses[reply.Member.ID] = reply.Member.Address
		if reply.Err != nil {
			report.Unreachable = append(report.Unreachable, reply.Member.Address)
			continue
		}
		digests[reply.Answer.Digest] = true
		judged = append(judged, reply.Answer.Claims...)
		for _, checked := range reply.Answer.Checks {
			checks[checked.Addr] = checked
		}
	}
	report.Agree = len(digests) <= 1
	if x.Mesh != nil {
		report.Mesh = x.Mesh(key)
	}
	claims := bestClaims(slices.Concat(judged, detail.Claims))
	for _, listing := range detail.Instances {
		i := InstanceReport{Instance: listing.Instance, Drained: listing.Drained}
		if claim, ok := claims[listing.Place]; ok {
			i.Held, i.Evidence, i.By = claim.Hold != "", sessionEvidence(claim), *claim.Publisher
			i.Since, i.Node = claim.Registered.Time(), cmp.Or(addresses[claim.Node], string(claim.Node))
		} else if check := detail.Settings.Cluster(listing.Cluster).Check.Type; check == catalog.CheckNone {
			i.Evidence = message.New("report.not-checked")
		} else if last, ran := checks[listing.Addr]; ran {
			i.Evidence = message.New("report.check-result", message.New("report.checked", check), rounded(last.Age), last.Result)
		} else {
			i.Evidence = message.New("report.checked", check)
		}
		report.Instances = append(report.Instances, i)
	}
	return report
}

// bestClaims picks for each place a live claim over a held one, and else the first.
func bestClaims(claims []ephemeral.Status) map[catalog.Place]ephemeral.Status {
	best := make(map[catalog.Place]ephemeral.Status, len(claims))
	for _, c := range claims {
		if first, ok := best[c.Instance.Place]; !ok || first.Hold != "" && c.Hold == "" {
			best[c.Instance.Place] = c
		}
	}
	return best
}

func sessionEvidence(c ephemeral.Status) (text message.Message) {
	switch {
	case !c.Judged:
		return message.New("report.owner-down")
	case c.Hold != "":
		text = message.New("report.held", c.Hold, rounded(c.Quiet))
	case c.Beats:
		text = message.New("report.last-beat", rounded(c.Quiet))
	default:
		text = message.New("report.connected", rounded(c.Quiet))
	}
	if c.Why != "" {
		text = message.Join("join.colon", text, c.Reason())
	}
	if c.Probe != "" {
		text = message.New("report.probed", text, c.Probe)
	}
	return text
}

// subscribersIn lists each subscriber once. A poller may ask another node each
// time, and only its latest poll counts.
func subscribersIn(replies []peer.Reply[naming.Report]) []SubscriberReport {
	type poller struct{ ip, app, conn, clusters string }
	type poll struct {
		index int
		age   time.Duration
	}
	all, latest := []SubscriberReport{}, map[poller]poll{}
	for _, reply := range replies {
		for _, s := range reply.Answer.Subscribers {
			report, id := reportSubscriber(s, reply.Member.Address), poller{s.Client.IP, s.Client.App, s.Client.ConnID, s.Clusters}
			last, seen := latest[id]
			switch {
			case !s.Via.Polls():
				all = append(all, report)
			case !seen || all[last.index].Node == report.Node:
				latest[id], all = poll{len(all), s.Age}, append(all, report)
			case s.Age < last.age:
				latest[id], all[last.index] = poll{last.index, s.Age}, report
			}
		}
	}
	return all
}

func reportSubscriber(s naming.Subscriber, node string) SubscriberReport {
	r := SubscriberReport{Client: s.Client, Via: s.Via, Node: node, Confirms: s.Confirms}
	switch {
	case s.Via.Polls() && s.Current:
		r.State, r.Detail = SubscriberPolls, message.New("report.given-current", rounded(s.Age))
	case s.Via.Polls():
		r.State, r.Detail = SubscriberPolls, message.New("report.given-older", rounded(s.Age))
	case s.Current:
		r.State, r.Detail = SubscriberCurrent, message.New("report.acknowledged", rounded(s.Age))
	case s.Behind <= naming.SlowAfter:
		r.State, r.Detail = SubscriberPending, message.New("report.pushing")
	default:
		r.State, r.Detail = SubscriberLagging, message.New("drain.no-ack", rounded(s.Behind))
	}
	return r
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// Given is what callers are given of a service, which under a protect threshold
// is not what the registry holds to be true.
type Given struct {
	// Listed are the instances that are neither disabled nor drained. Unhealthy of
	// them are unhealthy, and AsHealthy are given as healthy.
	Listed    int `json:"listed"`
	Unhealthy int `json:"unhealthy"`
	AsHealthy int `json:"asHealthy"`
	// Protected is true if that includes unhealthy ones, as the healthy share is at or below Threshold.
	Protected bool    `json:"protected"`
	Threshold float64 `json:"protectThreshold"`
	// ProtectedClusters are those for which only a caller that asks for the one
	// cluster is given unhealthy instances as healthy.
	ProtectedClusters []string `json:"protectedClusters,omitempty"`
}

func givenOf(detail naming.Detail) Given {
	g := Given{Threshold: detail.Settings.ProtectThreshold}
	listed, healthy := map[string]int{}, map[string]int{}
	for _, l := range detail.Instances {
		if l.Enabled && !l.Drained {
			g.Listed++
			listed[l.Cluster]++
		}
		if l.Healthy && l.Enabled && !l.Drained {
			g.AsHealthy++
			healthy[l.Cluster]++
		}
	}
	g.Unhealthy, g.Protected = g.Listed-g.AsHealthy, detail.Settings.Protects(g.AsHealthy, g.Listed)
	if g.Protected {
		g.AsHealthy = g.Listed
		return g
	}
	for _, cluster := range slices.Sorted(maps.Keys(listed)) {
		if detail.Settings.Protects(healthy[cluster], listed[cluster]) {
			g.ProtectedClusters = append(g.ProtectedClusters, cluster)
		}
	}
	return g
}
