package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// ServiceOverview counts the instances of a service.
type ServiceOverview struct {
	Service   catalog.ServiceKey `json:"service"`
	Ephemeral bool               `json:"ephemeral"`
	Instances int                `json:"instances"`
	// Serving are healthy, enabled and not drained. Held ones count too.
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
	Mesh model.Report `json:"mesh,omitzero"`
}

// InstanceReport is an instance with the reasons for its state.
type InstanceReport struct {
	catalog.Instance
	Held    bool `json:"held"`
	Drained bool `json:"drained"`
	// Evidence says, in words, what its health rests on.
	Evidence string `json:"evidence"`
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
	Detail string          `json:"detail"`
}

// Overview counts the instances of each service that Services returns.
func (n *Naming) Overview(ctx context.Context, caller auth.Caller, namespace, group string) ([]ServiceOverview, error) {
	if _, err := n.identifyOperator(ctx, caller); err != nil {
		return nil, err
	}
	details, err := n.Details(ctx, caller, namespace, group)
	overview := []ServiceOverview{}
	for detail := range details {
		o := ServiceOverview{Service: detail.Key, Ephemeral: detail.Settings.Ephemeral, Instances: len(detail.Instances), Given: givenOf(detail)}
		claims := bestClaims(detail.Claims)
		for _, listing := range detail.Instances {
			if serving(listing) {
				o.Serving++
			}
			if claims[listing.Place].Hold != "" {
				o.Held++
			}
			if listing.Drained {
				o.Drained++
			}
		}
		overview = append(overview, o)
	}
	return overview, err
}

func serving(l catalog.Listing) bool { return l.Healthy && l.Enabled && !l.Drained }

// Report asks every node about a service that exists.
func (n *Naming) Report(ctx context.Context, caller auth.Caller, key catalog.ServiceKey) (ServiceReport, error) {
	if _, err := n.identifyOperator(ctx, caller); err != nil {
		return ServiceReport{}, err
	}
	detail, err := n.Service(ctx, caller, key)
	if err != nil {
		return ServiceReport{}, err
	}
	return n.report(ctx, detail.Key), nil
}

func (n *Naming) report(ctx context.Context, key catalog.ServiceKey) ServiceReport {
	replies := n.service.Inspect(ctx, naming.Question{Service: key})
	detail, exists := n.service.Detail(key)
	report := ServiceReport{Service: key, Exists: exists, Given: givenOf(detail), Instances: []InstanceReport{}, Subscribers: []SubscriberReport{}}
	addresses, digests := map[peer.ID]string{}, map[uint64]bool{}
	var judged []ephemeral.Status
	for _, reply := range replies {
		addresses[reply.Member.ID] = reply.Member.Address
		if reply.Err != nil {
			report.Unreachable = append(report.Unreachable, reply.Member.Address)
			continue
		}
		digests[reply.Answer.Digest] = true
		judged = append(judged, reply.Answer.Claims...)
	}
	for _, s := range subscribersIn(replies) {
		report.Subscribers = append(report.Subscribers, reportSubscriber(s.Subscriber, s.node))
	}
	report.Agree = len(digests) <= 1
	if n.exported != nil {
		report.Mesh = n.exported.Report(key)
	}
	claims := bestClaims(slices.Concat(judged, detail.Claims))
	for _, listing := range detail.Instances {
		i := InstanceReport{Instance: listing.Instance, Drained: listing.Drained}
		if claim, ok := claims[listing.Place]; ok {
			i.Held, i.Evidence, i.By = claim.Hold != "", sessionEvidence(claim), *claim.Publisher
			i.Since, i.Node = claim.Registered.Time(), cmp.Or(addresses[claim.Node], string(claim.Node))
		} else if check := detail.Settings.Cluster(listing.Cluster).Check.Type; check == catalog.CheckNone {
			i.Evidence = "persistent, and not checked: its health is as it was last set"
		} else {
			i.Evidence = fmt.Sprintf("persistent, with a %s check", check)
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

func sessionEvidence(c ephemeral.Status) string {
	var text string
	switch {
	case !c.Judged:
		return "no word from the node that is responsible for it"
	case c.Hold != "":
		text = fmt.Sprintf("held after %s for %v", c.Hold, rounded(c.Quiet))
	case c.Beats:
		text = fmt.Sprintf("last beat %v ago", rounded(c.Quiet))
	default:
		text = fmt.Sprintf("connection open, last heard %v ago", rounded(c.Quiet))
	}
	if c.Why != "" {
		text += ": " + c.Why
	}
	if c.Probe != "" {
		text += "; probe: " + string(c.Probe)
	}
	return text
}

type locatedSubscriber struct {
	naming.Subscriber
	node string
}

// subscribersIn lists each subscriber once. A poller may ask another node each
// time, and only its latest poll counts.
func subscribersIn(replies []peer.Reply[naming.Report]) []locatedSubscriber {
	type poller struct{ ip, app, conn, clusters string }
	var all []locatedSubscriber
	pollers := map[poller]int{}
	for _, reply := range replies {
		for _, s := range reply.Answer.Subscribers {
			located, id := locatedSubscriber{s, reply.Member.Address}, poller{s.Client.IP, s.Client.App, s.Client.ConnID, s.Clusters}
			i, seen := pollers[id]
			switch {
			case !polls(s):
				all = append(all, located)
			case !seen || all[i].node == located.node:
				pollers[id], all = len(all), append(all, located)
			case s.Age < all[i].Age:
				all[i] = located
			}
		}
	}
	return all
}

func reportSubscriber(s naming.Subscriber, node string) SubscriberReport {
	r := SubscriberReport{Client: s.Client, Via: s.Via, Node: node}
	switch {
	case polls(s) && s.Current:
		r.State, r.Detail = SubscriberPolls, fmt.Sprintf("was given the current list %v ago", rounded(s.Age))
	case polls(s):
		r.State, r.Detail = SubscriberPolls, fmt.Sprintf("was given an older list %v ago", rounded(s.Age))
	case s.Current:
		r.State, r.Detail = SubscriberCurrent, fmt.Sprintf("acknowledged the current list %v ago", rounded(s.Age))
	case s.Behind <= naming.SlowAfter:
		r.State, r.Detail = SubscriberPending, "a push is under way"
	default:
		r.State, r.Detail = SubscriberLagging, fmt.Sprintf("has acknowledged no push for %v", rounded(s.Behind))
	}
	return r
}

func polls(s naming.Subscriber) bool { return s.Via == naming.ViaPoll || s.Via == naming.ViaUDP }

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }
