// Package catalog turns what is registered and what operators changed into
// the lists that callers get. It knows no sessions, sockets or clocks.
package catalog

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"time"
)

// The names that stand in for blank ones.
const (
	DefaultNamespace = "public"
	DefaultGroup     = "DEFAULT_GROUP"
	DefaultCluster   = "DEFAULT"
)

// ServiceKey names a service.
type ServiceKey struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Name      string `json:"name"`
}

func (k ServiceKey) String() string { return k.Namespace + "/" + k.Group + "/" + k.Name }

// Compare orders keys by namespace, group and name.
func (k ServiceKey) Compare(o ServiceKey) int {
	switch {
	case k.Namespace != o.Namespace:
		return strings.Compare(k.Namespace, o.Namespace)
	case k.Group != o.Group:
		return strings.Compare(k.Group, o.Group)
	}
	return strings.Compare(k.Name, o.Name)
}

// ID returns a string that no other valid key gives, for use in storage keys.
func (k ServiceKey) ID() string { return k.Namespace + "\x00" + k.Group + "\x00" + k.Name + "\x00" }

// Addr is where an instance listens. IP may be a host name.
type Addr struct {
	IP   string `json:"ip"`
	Port int    `json:"port"`
}

// Host returns IP without the brackets in which Dubbo registers an IPv6 address.
func (a Addr) Host() string { return strings.Trim(a.IP, "[]") }

// String returns the address in the form that can be dialled.
func (a Addr) String() string { return net.JoinHostPort(a.Host(), strconv.Itoa(a.Port)) }

// Compare orders addresses by IP as text, then by port.
func (a Addr) Compare(o Addr) int {
	return cmp.Or(cmp.Compare(a.IP, o.IP), cmp.Compare(a.Port, o.Port))
}

// Place is an address in a cluster. A service lists each place once.
type Place struct {
	Addr
	Cluster string `json:"cluster"`
}

// Compare orders places by address, then by cluster.
func (p Place) Compare(o Place) int {
	return cmp.Or(p.Addr.Compare(o.Addr), cmp.Compare(p.Cluster, o.Cluster))
}

// Instance is one provider of a service.
type Instance struct {
	Place
	// ID is the one its client chose, or "".
	ID        string   `json:"id,omitempty"`
	Weight    float64  `json:"weight"`
	Healthy   bool     `json:"healthy"`
	Enabled   bool     `json:"enabled"`
	Ephemeral bool     `json:"ephemeral"`
	Metadata  Metadata `json:"metadata,omitzero"`
}

// BeatIntervalKey is the metadata by which an instance sets its own Interval.
const BeatIntervalKey = "preserved.heart.beat.interval"

// Timing is the schedule of an instance that sends beats.
type Timing struct {
	// Interval is how often it should beat.
	Interval time.Duration
	// Unhealthy and Remove are the times without a heartbeat after which that happens to it.
	Unhealthy, Remove time.Duration
}

// Timing returns the instance's schedule: the defaults, or the milliseconds
// that its metadata asks for.
func (i Instance) Timing() Timing {
	setting := func(key string, standard time.Duration) time.Duration {
		if text, found := i.Metadata.Lookup(key); found { // Parsing nothing would allocate an error.
			if ms, err := strconv.ParseUint(text, 10, 40); err == nil {
				return time.Duration(ms) * time.Millisecond
			}
		}
		return standard
	}
	return Timing{
		Interval:  setting(BeatIntervalKey, 5*time.Second),
		Unhealthy: setting("preserved.heart.beat.timeout", 15*time.Second),
		Remove:    setting("preserved.ip.delete.timeout", 30*time.Second),
	}
}
