package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/statefulset"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// handOverTimeout bounds a stopping leader's search for a successor.
const handOverTimeout = 5 * time.Second

// followCluster follows the node's membership: it learns its own
// address while it joins, and lets its clients go if it is removed or superseded.
func (n *Node) followCluster() error {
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
	n.watchDamage()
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

// repairPatience is how long a damaged node keeps its clients. Most repairs take less.
const repairPatience = 2 * time.Second

// ErrStartAgain is what Wait returns for damage that the next Start repairs.
var ErrStartAgain = errors.New("the node has stopped to repair its data directory")

// watchDamage has a node that is damaged, or stuck behind the leader, send its clients to the others, or stop if it must.
func (n *Node) watchDamage() {
	n.serve(func(ctx context.Context) error {
		select {
		case <-n.cluster.Failed():
			clock.Sleep(ctx, repairPatience) // The check that found the damage gets its answer.
			return ErrStartAgain
		case <-ctx.Done():
			return nil
		}
	})
	n.background(func(ctx context.Context) {
		was := false
		clock.Every(ctx, repairPatience, func() {
			unfit := n.cluster.Unready() != nil
			if unfit && was && len(n.cluster.Net().Members()) > 1 {
				n.sdks.Shed(n.sdks.Count())
			}
			was = unfit
		})
	})
}

// With the rest of a stop, these fit into the 45 s that the chart gives a pod.
const (
	scaleTimeout = 5 * time.Second
	leaveTimeout = 20 * time.Second
)

// leaveOnScaleDown has the node, once its clients are gone, leave a cluster that
// is to go on without it. It still votes meanwhile, so the quorum holds however
// many pods go at once.
func (n *Node) leaveOnScaleDown() error {
	if n.settings.StatefulSetPod == "" {
		return nil
	}
	pod, err := statefulset.Inside(n.settings.StatefulSetPod)
	if err != nil {
		return fmt.Errorf("--statefulset-pod: %w", err)
	}
	n.whileStopping(func() {
		if err := n.leaveIfScaledAway(pod); err != nil {
			n.log.Warn("this node stays a member: if it is not to return, run `rollcall cluster remove` for it", "error", err)
		}
	})
	return nil
}

func (n *Node) leaveIfScaledAway(pod statefulset.Pod) error {
	asking, cancel := context.WithTimeout(context.Background(), scaleTimeout)
	defer cancel()
	if away, err := pod.ScaledAway(asking); !away {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	for {
		_, err := n.cluster.Remove(ctx, string(n.cluster.Net().Self().ID), "scale-down", plan.Review{})
		if err == nil || fault.KindOf(err) == fault.NotFound {
			n.log.Info("left the cluster, since the StatefulSet was scaled down")
			return nil
		}
		if !clock.Sleep(ctx, time.Second) { // A pod that stays may be restarting.
			return err
		}
	}
}
