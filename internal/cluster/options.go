package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/link"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

const (
	minSecretLength = 16
	secretAdvice    = "give every node the same ROLLCALL_CLUSTER_SECRET; make one with: openssl rand -hex 32"
)

// Options say who a node is and where the others are.
type Options struct {
	// Dir is the data directory.
	Dir string
	// Address is where the HTTP port is bound.
	Address string
	// Advertise is HOST:PORT[/PEERPORT] as others reach it, if they cannot tell.
	Advertise string
	// PeerListen is where to bind the peer port. It defaults to Address plus 1001.
	PeerListen string
	// Peers are the nodes to found a cluster with, or to find one through, each
	// as HOST:PORT[/PEERPORT]. Without any, an empty node founds one alone.
	Peers []string
	// Secret is shared by all nodes. Without it there is no peer port.
	Secret string
	// OldSecret is the one before, while that is being changed.
	OldSecret string
	// Keys seal the data directory.
	Keys seal.Keys
	// Exposed, if set, reports whether other machines can reach the node.
	Exposed func() bool
	// NonVoter makes a node that carries clients and counts in no quorum.
	NonVoter bool

	Workload Workload
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
	Events   raftstore.Timeline
	// Dial reaches other nodes. It defaults to plain TCP.
	Dial link.Dialer
	// Now is the clock that is compared with those of the others. It defaults to time.Now.
	Now func() time.Time
	// CatchUpWait defaults to catchUpWait.
	CatchUpWait time.Duration
}

// check fills in the defaults and returns the locations that Peers names.
func (o *Options) check() ([]Location, error) {
	var seeds []Location
	for _, text := range o.Peers {
		if strings.TrimSpace(text) == "" {
			continue // A list may end in a comma.
		}
		seed, err := parseLocation(text)
		if err != nil {
			return nil, fmt.Errorf("--peers: %w", err)
		}
		if !slices.Contains(seeds, seed) {
			seeds = append(seeds, seed)
		}
	}
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	o.CatchUpWait = cmp.Or(o.CatchUpWait, catchUpWait)
	o.Secret, o.OldSecret = strings.TrimSpace(o.Secret), strings.TrimSpace(o.OldSecret)
	switch {
	case len(seeds) > maxMembers:
		return nil, fmt.Errorf("--peers: a cluster has at most %d nodes", maxMembers)
	case o.Secret == "" && len(seeds) > 0:
		return nil, errors.New("a cluster needs a secret: " + secretAdvice)
	case o.Secret != "" && len(o.Secret) < minSecretLength:
		return nil, fmt.Errorf("the cluster secret is shorter than %d characters: %s", minSecretLength, secretAdvice)
	case o.OldSecret != "" && (o.Secret == "" || len(o.OldSecret) < minSecretLength):
		return nil, fmt.Errorf("ROLLCALL_OLD_CLUSTER_SECRET needs at least %d characters, and the new secret in ROLLCALL_CLUSTER_SECRET", minSecretLength)
	case o.NonVoter && len(seeds) == 0:
		return nil, errors.New("--non-voter needs --peers, to find the voters")
	}
	return seeds, nil
}

func (o *Options) peerListenAddress() (string, error) {
	if o.PeerListen != "" {
		return o.PeerListen, nil
	}
	host, port, err := net.SplitHostPort(o.Address)
	number, ok := parsePort(port)
	if err != nil || !ok {
		return "", fmt.Errorf("%q is not HOST:PORT", o.Address)
	}
	return net.JoinHostPort(host, strconv.Itoa(number+peerPortOffset)), nil
}
