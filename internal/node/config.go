package node

import (
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

func (n *Node) wireConfigs() error {
	d := &n.domain
	d.Configs = config.NewStore(n.cluster.Log(), n.settings.configs(), n.metrics)
	d.Namespaces = config.NewNamespaces(d.Configs, n.naming)
	d.Listeners = listen.NewHub(d.Configs, n.cluster.Net(), n.metrics)
	d.Editor = &editor.Editor{Store: d.Configs, Hub: d.Listeners, Namespaces: d.Namespaces}
	d.Rollouts = &rollout.Manager{Store: d.Configs, Hub: d.Listeners, Logger: n.log}
	n.background(d.Listeners.Run)
	n.background(d.Rollouts.Run)
	return nil
}
