package node

import (
	"context"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// TimelineSettings say how much of the timeline is kept and where it is sent.
type TimelineSettings struct {
	TimelineSize         uint16 `default:"16" placeholder:"MIB" help:"MiB of events that this node keeps (default: ${default}). One MiB holds about 2,500."`
	TimelineWebhook      string `placeholder:"URL" help:"URL to which this node posts its events, with ROLLCALL_TIMELINE_WEBHOOK_TOKEN as bearer token."`
	TimelineWebhookToken string `kong:"-"`
}

// openTimeline comes before the cluster, which records events. The store writes
// only once it runs, and by then the cluster has locked the directory.
func (n *Node) openTimeline() (err error) {
	n.events, err = timeline.Open(timeline.Options{
		Path: filepath.Join(n.settings.DataDir, "timeline.jsonl"), Budget: max(int(n.settings.TimelineSize), 1) << 20,
		Log: n.log, Metrics: n.metrics,
	})
	return err
}

func (n *Node) wireTimeline() error {
	n.events.SetNode(n.cluster.Net().Self().Address)
	n.background(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-n.cluster.Ready(): // By now the node has found itself among its peers.
			n.events.SetNode(n.cluster.Net().Self().Address)
		}
	})
	n.merged = timeline.Merge(n.events, n.cluster.Net())
	n.domain.Timeline = n.merged
	n.background(n.events.Run)
	if n.settings.TimelineWebhook == "" {
		return nil
	}
	webhook, err := timeline.NewWebhook(n.events, n.settings.TimelineWebhook, n.settings.TimelineWebhookToken, n.log, n.metrics)
	if err == nil {
		n.background(webhook.Run)
	}
	return err
}
