package node

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster"
)

// handOverTimeout bounds a stopping leader's search for a successor.
const handOverTimeout = 5 * time.Second

// ClusterSettings say how a node finds the others.
type ClusterSettings struct {
	Peers         []string `placeholder:"HOST:PORT" help:"HTTP address of every founding node, this one included. Needs ROLLCALL_CLUSTER_SECRET."`
	Advertise     string   `placeholder:"HOST:PORT" help:"This node's HTTP address as the others reach it (default: its entry in --peers)."`
	PeerListen    string   `placeholder:"HOST:PORT" help:"Address for other nodes (default: the HTTP port plus 1001)."`
	NonVoter      bool     `help:"Carry clients without voting."`
	ClusterSecret string   `kong:"-"`
}

func (n *Node) openCluster() (err error) {
	s := n.settings
	n.cluster, err = cluster.Open(cluster.Options{
		Dir: s.DataDir, Address: n.HTTPAddress(), Advertise: s.Advertise, PeerListen: s.PeerListen,
		Peers: s.Peers, Secret: s.ClusterSecret, NonVoter: s.NonVoter,
		Logger: n.log, Metrics: n.metrics, Events: n.events,
	})
	if err != nil {
		return err
	}
	n.onStop(n.cluster.Close)
	n.onStart(n.cluster.Start)
	n.readyWhen = append(n.readyWhen, n.cluster.IsReady)
	return nil
}

func (n *Node) handOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	n.cluster.HandOver(ctx)
}
