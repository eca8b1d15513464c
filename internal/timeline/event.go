// Package timeline records what happened and why.
package timeline

import (
	"net"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// Kind says what happened.
type Kind string

// Events about an instance or a service.
const (
	Registered     Kind = "registered"
	Removed        Kind = "removed"
	Unhealthy      Kind = "unhealthy"
	Healthy        Kind = "healthy"
	Held           Kind = "held"
	HoldEnded      Kind = "hold-ended" // The instance has a live session again.
	Edited         Kind = "edited"
	EditEnded      Kind = "edit-ended"
	Drained        Kind = "drained"
	Undrained      Kind = "undrained"
	Ignored        Kind = "ignored" // A request that matched nothing.
	ServiceChanged Kind = "service-changed"
	ServiceRemoved Kind = "service-removed"
	SubscriberLost Kind = "subscriber-lost"
)

// Events about a config.
const (
	ConfigPublished Kind = "config-published"
	ConfigDeleted   Kind = "config-deleted"
	Rollout         Kind = "rollout"
	ChangeRequest   Kind = "change-request"
	GlassBroken     Kind = "glass-broken" // Someone went around a namespace's protection, weakened it or lifted it.
)

// Events about the cluster.
const (
	NodeStarted      Kind = "node-started"
	NodeStopped      Kind = "node-stopped"
	NodePaused       Kind = "node-paused"
	PeerLost         Kind = "peer-lost"
	PeerBack         Kind = "peer-back"
	Membership       Kind = "membership"
	Freeze           Kind = "freeze"
	NamespaceChanged Kind = "namespace-changed"
	AccessChanged    Kind = "access-changed"
	SwitchChanged    Kind = "switch-changed"
	Backup           Kind = "backup"
	Damage           Kind = "damage" // To the files of a node.
)

// Event is one entry. Only the node responsible for it records it, unless it is a Change.
type Event struct {
	// ID is that of a durable change, and the same on every node.
	ID string `json:"id,omitempty"`
	// Time and Node are filled in by the Recorder. Node is its HTTP address.
	Time time.Time `json:"time"`
	Node string    `json:"node"`

	Kind Kind `json:"kind"`
	// Cause is a short, stable word for programs, such as "silence".
	Cause string `json:"cause,omitempty"`
	// Detail is the evidence, for people. It never holds secrets or config content.
	message.Detail
	// Probe is what the instance's port answered, if it was asked.
	Probe string `json:"probe,omitempty"`
	// Actor is the user who asked for the change, if one logged in.
	Actor string `json:"actor,omitempty"`
	// Client is the session or the address that the event came from.
	Client string `json:"client,omitempty"`

	// At most one of Service and DataID is set.
	Namespace string `json:"namespace,omitempty"`
	Group     string `json:"group,omitempty"`
	Service   string `json:"service,omitempty"`
	DataID    string `json:"dataId,omitempty"`
	// Instance is an ip:port.
	Instance string `json:"instance,omitempty"`
}

// Recorder takes events. Record never blocks and may be called under a lock.
type Recorder interface {
	Record(Event)
}

// RecorderFunc makes a function a Recorder.
type RecorderFunc func(Event)

// Record implements Recorder.
func (f RecorderFunc) Record(e Event) { f(e) }

// Filter selects events. A field that is not set selects all.
type Filter struct {
	Since time.Time `json:"since,omitzero"`
	Kinds []Kind    `json:"kinds,omitempty"`
	// Except names causes to leave out.
	Except    []string `json:"except,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Group     string   `json:"group,omitempty"`
	Service   string   `json:"service,omitempty"`
	DataID    string   `json:"dataId,omitempty"`
	// Address is an instance's ip:port, an ip for any port, or the start of an ip up to a dot.
	Address string `json:"address,omitempty"`
}

func (f *Filter) matches(e *Event) bool {
	return browse.AnyOr(f.Service, e.Service) && browse.AnyOr(f.DataID, e.DataID) &&
		browse.AnyOr(f.Namespace, e.Namespace) && browse.AnyOr(f.Group, e.Group) &&
		(f.Address == "" || OnAddress(e.Instance, f.Address) || strings.HasSuffix(f.Address, ".") && strings.HasPrefix(e.Instance, f.Address)) &&
		!slices.Contains(f.Except, e.Cause) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, e.Kind)) && !e.Time.Before(f.Since)
}

// OnAddress reports whether an instance's ip:port is address, or has it as its ip.
func OnAddress(instance, address string) bool {
	ip, _, err := net.SplitHostPort(instance)
	return instance == address || err == nil && ip == strings.Trim(address, "[]")
}
