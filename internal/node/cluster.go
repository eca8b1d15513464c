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
	Peers          []string `placeholder:"HOST:PORT" help:"HTTP address of every founding node, this one included. Needs ROLLCALL_CLUSTER_SECRET."`
	Advertise      string   `placeholder:"HOST:PORT" help:"This node's HTTP address as the others reach it (default: its entry in --peers)."`
	PeerListen     string   `placeholder:"HOST:PORT" help:"Address for other nodes (default: the HTTP port plus 1001)."`
	NonVoter       bool     `help:"Carry clients without voting."`
	StatefulSetPod string   `name:"statefulset-pod" placeholder:"NAME" help:"This node's pod in a Kubernetes StatefulSet. The node leaves the cluster when it is stopped by a scale-down."`
	ClusterSecret  string   `kong:"-"`
}

func (n *Node) openCluster() (err error) {
	s := n.settings
	n.cluster, err = cluster.Open(cluster.Options{
		Dir: s.DataDir, Address: n.HTTPAddress(), Advertise: s.Advertise, PeerListen: s.PeerListen,
		Peers: s.Peers, Secret: s.ClusterSecret, NonVoter: s.NonVoter,
		Workload: workload{n}, Logger: n.log, Metrics: n.metrics, Events: n.events,
	})
	if err != nil {
		return err
	}
	n.onStop(n.cluster.Close)
	n.onStart(n.cluster.Start)
	n.readyWhen = append(n.readyWhen, n.cluster.IsReady)
	return nil
}

// wireCluster follows the node's standing in the cluster: it learns its own
// address while it joins, and lets its clients go if it is removed or superseded.
func (n *Node) wireCluster() error {
	n.domain.Cluster = n.cluster
	n.background(func(ctx context.Context) {
		select {
		case <-n.cluster.Ready():
			n.events.SetNode(n.cluster.Net().Self().Address)
		case <-n.cluster.Superseded():
		case <-ctx.Done():
		}
		select {
		case <-n.cluster.Removed():
			n.sdks.Drain(ctx, n.settings.ShedTime)
		case <-n.cluster.Superseded(): // Every moment here is one with old data.
			n.sdks.Drain(ctx, 0)
		case <-ctx.Done():
		}
	})
	return n.leaveOnScaleDown()
}

// workload implements cluster.Workload.
type workload struct{ *Node }

func (w workload) Connections() int       { return w.sdks.Count() }
func (w workload) Shed(n int) int         { return w.sdks.Shed(n) }
func (w workload) InstanceDigest() uint64 { return w.naming.Instances.Digest() }

func (n *Node) handOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	n.cluster.HandOver(ctx)
}
