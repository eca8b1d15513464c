package node

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/statefulset"
)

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
	n.onStart(func() error {
		n.onStop(func() error {
			if err := n.leaveIfScaledAway(pod); err != nil {
				n.log.Warn("this node stays a member: if it is not to return, run `rollcall cluster remove` for it", "error", err)
			}
			return nil
		})
		return nil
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
		_, err := n.cluster.Remove(ctx, string(n.cluster.Net().Self().ID), "scale-down")
		if err == nil || fault.KindOf(err) == fault.NotFound {
			n.log.Info("left the cluster, since the StatefulSet was scaled down")
			return nil
		}
		if !clock.Sleep(ctx, time.Second) { // A pod that stays may be restarting.
			return err
		}
	}
}
