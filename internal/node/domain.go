package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/lock"
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/naming/healthcheck"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/naming/journal"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/quota"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// openStorage opens the timeline before the cluster, which records events. The timeline
// writes only once it runs, and by then the cluster has locked the directory.
func (n *Node) openStorage() (err error) {
	n.events, err = timeline.Open(timeline.Options{
		Path: filepath.Join(n.settings.DataDir, "timeline.jsonl"), Budget: max(int(n.settings.TimelineSize), 1) << 20,
		Log: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	s := n.settings
	n.cluster, err = cluster.Open(cluster.Options{
		Dir: s.DataDir, Address: n.HTTPAddress(), Advertise: s.Advertise, PeerListen: s.PeerListen,
		Peers: s.Peers, Secret: s.ClusterSecret, OldSecret: s.OldClusterSecret, Keys: n.keys, Exposed: n.exposed, NonVoter: s.NonVoter,
		Workload: workload{n}, Logger: n.log, Metrics: n.metrics, Events: n.events,
	})
	if err != nil {
		return err
	}
	n.onStop(n.cluster.Close)
	n.onStart(n.cluster.Start)
	n.readyWhen = append(n.readyWhen, n.cluster.IsReady)
	n.domain.Events, n.domain.Cluster, n.domain.AwaitWipe = n.events, n.cluster, n.cluster.AwaitWipe
	n.domain.Locks = lock.New(n.cluster.Log(), lock.MaxHeld, n.metrics)
	n.domain.Quotas = quota.New(n.cluster.Log(), n.metrics)
	n.domain.Ledger = ledger.New(n.cluster.Log())
	return nil
}

// wireAccess comes after every listener is bound, and before all that takes the gate.
func (n *Node) wireAccess() error {
	if err := auth.SealFiles(n.settings.DataDir, n.keys); err != nil {
		return fmt.Errorf("seal the administrator's password: %w", err)
	}
	providers, err := n.settings.providers()
	if err != nil {
		return err
	}
	users, err := auth.New(auth.Options{
		Providers: providers,
		Mode:      n.authMode(), TokenTTL: n.settings.TokenTTL, AdminPassword: n.settings.AdminPassword, DataDir: n.settings.DataDir, DataKeys: n.keys,
		Founding: n.cluster.ID() == "" && len(n.settings.Peers) == 0,
		Log:      n.cluster.Log(), Net: n.cluster.Net(), Timeline: n.events, Audit: n.domain.Audit, Logger: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.domain.Users, n.domain.Gate = users, limit.Rate(users, n.settings.MaxRequestRate, n.refusals)
	n.readyWhen = append(n.readyWhen, users.Ready)
	n.onStart(func() error {
		if n.authMode() != users.Mode() {
			return errors.New("a listener was bound after --auth auto had been decided")
		}
		n.announceAccess()
		return nil
	})
	n.background(users.Run)
	n.whenReady(users.RecheckPeople)
	n.whenReady(func(ctx context.Context) { users.RemovePlaceholders(ctx, n.domain.Timeline) })
	return nil
}

func (n *Node) wireTimeline() error {
	n.events.SetNode(n.cluster.Net().Self().Address)
	n.domain.Timeline = timeline.Merge(n.events, n.cluster.Net())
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

func (n *Node) wireNaming() (err error) {
	n.naming, err = naming.New(rand.Uint64(), naming.Options{
		Log: n.cluster.Log(), Loaded: n.cluster.IsReady, Net: n.cluster.Net(), Journal: journal.In(n.settings.DataDir, n.keys, n.log), Clock: n.clock,
		Resumed: n.cluster.ID() != "",
		Probe: func(ctx context.Context, addr catalog.Addr) eviction.Answer {
			return eviction.Probe(ctx, dial.Probing, addr)
		},
		Events: n.events, Logger: n.log, Metrics: n.metrics, Limits: n.settings.instances(), Quotas: n.domain.Quotas,
	})
	if err != nil {
		return err
	}
	n.domain.Naming = n.naming
	n.domain.Quotas.Meter(n.naming.Use)
	n.domain.Inspector = &inspect.Inspector{Registry: n.naming, Timeline: n.domain.Timeline}
	n.domain.Drainer = drain.New(n.naming, n.domain.Timeline)
	n.readyWhen = append(n.readyWhen, n.naming.Ready)
	n.background(n.naming.Run)

	checker := healthcheck.New(healthcheck.Options{
		Naming: n.naming, Log: n.cluster.Log(), Self: n.cluster.Net().Self().ID, Clock: n.clock,
		Probe: func(ctx context.Context, addr catalog.Addr, check catalog.Check) healthcheck.Result {
			return healthcheck.Probe(ctx, dial.Context, addr, check)
		},
		Logger: n.log, Metrics: n.metrics,
	})
	n.background(checker.Run)
	return nil
}

func (n *Node) wireConfigs() error {
	d := &n.domain
	d.Configs = config.NewStore(n.cluster.Log(), n.settings.configs(), n.metrics)
	d.Configs.UseQuotas(d.Quotas)
	d.Namespaces = config.NewNamespaces(d.Configs, struct {
		*naming.Instances
		*naming.Settings
	}{n.naming.Instances, n.naming.Settings})
	d.Listeners = listen.NewHub(d.Configs, n.cluster.Net(), n.metrics)
	d.Listeners.NameOn = n.naming.Instances.NameOn
	d.Editor = &editor.Editor{Store: d.Configs, Hub: d.Listeners, Namespaces: d.Namespaces}
	d.Rollouts = &rollout.Manager{Store: d.Configs, Hub: d.Listeners, Logger: n.log}
	n.background(d.Listeners.Run)
	n.background(d.Rollouts.Run)
	d.Approvals = &approval.Manager{Store: d.Configs, Hub: d.Listeners, Namespaces: d.Namespaces, Logger: n.log, AllKnow: n.cluster.AllKnow}
	n.background(d.Approvals.Run)
	d.Names = fuzzy.NewNames(n.naming, d.Configs, n.metrics)
	n.background(d.Names.Run)
	return nil
}

func (n *Node) wireBackups() error {
	n.domain.Backups = backup.NewSource(n.cluster, n.keys, n.metrics)
	plan := backup.Plan{Dir: n.settings.BackupDir, Every: n.settings.BackupEvery, Keep: n.settings.BackupKeep, Recipients: n.recipients}
	if plan.Dir == "" {
		return nil
	}
	schedule, err := backup.NewSchedule(n.domain.Backups, plan, n.log, n.metrics)
	if err != nil {
		return fmt.Errorf("--backup-dir: %w", err)
	}
	schedule.Audit = n.domain.Audit
	n.whenReady(schedule.Run)
	return nil
}
