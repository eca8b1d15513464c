package ops

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
)

// ConfigOptions are what Configs is built from. Limits, Metrics and Naming may be zero.
type ConfigOptions struct {
	// Log has not started yet.
	Log     durable.Log
	Net     peer.Net
	Gate    auth.Gate
	Limits  config.Limits
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Naming gives the registry, whose services share the namespaces. It is first
	// called once the node serves.
	Naming func() *Naming
}

// Configs are the operations on configs.
type Configs struct {
	gate       auth.Gate
	store      *config.Store
	importer   *config.Store
	namespaces *config.Namespaces
	hub        *listen.Hub
	naming     func() *Naming
	reads      prometheus.Counter
	writes     *prometheus.CounterVec
	reports    *prometheus.CounterVec
	moves      *prometheus.CounterVec
	logger     *slog.Logger
	// sessions holds the *listen.Session of each connection, by its ID.
	sessions sync.Map
}

// NewConfigs builds the configuration centre. Its Run method must be running.
func NewConfigs(o ConfigOptions) *Configs {
	store := config.NewStore(o.Log, o.Limits)
	metrics := promauto.With(o.Metrics)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_configs", Help: "Configs that exist."},
		func() float64 { return float64(store.Len()) })
	return &Configs{
		gate:       o.Gate,
		store:      store,
		naming:     o.Naming,
		importer:   store,
		namespaces: config.NewNamespaces(o.Log),
		hub:        listen.NewHub(store, o.Net, o.Metrics),
		reads: metrics.NewCounter(prometheus.CounterOpts{
			Name: "rollcall_config_reads_total", Help: "Reads of a config by applications on this node.",
		}),
		writes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_writes_total", Help: "Versions of configs written through this node.",
		}, []string{"op"}),
		reports: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_reports_total", Help: "Applications' reports taken by this node.",
		}, []string{"outcome"}),
		moves: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_rollout_moves_total", Help: "Moves of rollouts made through this node, by the phase they led to.",
		}, []string{"phase"}),
		logger: o.Logger,
	}
}

// Parts returns the parts for the Domain.
func (c *Configs) Parts() (*config.Store, *listen.Hub, *config.Namespaces) {
	return c.store, c.hub, c.namespaces
}

// Run does the upkeep until ctx ends.
func (c *Configs) Run(ctx context.Context) {
	driver := rollout.Driver{
		Store: c.store, Hub: c.hub, Check: rollout.Check, Logger: c.logger,
		Moved: c.count,
	}
	var wg sync.WaitGroup
	wg.Go(func() { driver.Run(ctx) })
	c.hub.Run(ctx)
	wg.Wait()
}

// Limits returns the limits in force, for doors that bound what they read.
func (c *Configs) Limits() config.Limits { return c.store.Limits() }

func configResource(key config.Key) auth.Resource {
	return auth.Resource{Area: auth.Config, Namespace: key.Namespace, Group: key.Group, Name: key.DataID}
}

func readableConfigs(who auth.Principal) func(config.Key) bool {
	return func(key config.Key) bool { return who.Can(auth.Read, configResource(key)) }
}

func configIdentity(client auth.Client) config.Identity {
	return config.Identity{IP: client.IP, App: client.App, Labels: client.Labels}
}

// A configRight is auth.Principal.Require or auth.Principal.Operate.
type configRight func(auth.Principal, auth.Action, auth.Resource) error

// admit identifies the caller, and checks each key and the caller's right to it.
func (c *Configs) admit(ctx context.Context, caller auth.Caller, right configRight, action auth.Action, keys ...config.Key) (auth.Principal, error) {
	who, err := c.gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, checkConfigs(who, right, action, keys...)
}

func checkConfigs(who auth.Principal, right configRight, action auth.Action, keys ...config.Key) error {
	for _, key := range keys {
		if err := key.Validate(); err != nil {
			return err
		}
		if err := right(who, action, configResource(key)); err != nil {
			return err
		}
	}
	return nil
}

type picker = func(*config.Config) *config.Version

// read is linearizable. A node that is out of touch serves what it has, but
// never says "absent", on which SDKs wipe their snapshots.
func (c *Configs) read(ctx context.Context, key config.Key, pick picker) (config.Document, error) {
	return readInTouch(ctx, c.store, c.store.Read, key, pick)
}

func readInTouch[D any](ctx context.Context, store *config.Store, read func(config.Key, picker) (D, error), key config.Key, pick picker) (D, error) {
	inTouch := store.Sync(ctx)
	doc, err := read(key, pick)
	if !inTouch && errors.Is(err, config.ErrNotFound) {
		return doc, config.ErrOutOfTouch
	}
	return doc, err
}

// GetConfig asks for a config as an application does.
type GetConfig struct {
	Key config.Key
	// Tag is the tag that the caller carries, if any.
	Tag string
	// OnlyTag answers config.ErrNotFound, not the main version, if Tag has none.
	OnlyTag bool
}

// Get returns the version that is meant for the caller, or config.ErrNotFound.
// Beside an error the document is empty.
func (c *Configs) Get(ctx context.Context, caller auth.Caller, req GetConfig) (*config.Served, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Require, auth.Read, req.Key)
	if err != nil {
		return new(config.Served), err
	}
	c.reads.Inc()
	reader := config.Reader{Identity: configIdentity(caller.Client), Tag: req.Tag}
	doc, err := readInTouch(ctx, c.store, c.store.Serve, req.Key, func(cfg *config.Config) *config.Version {
		v := cfg.Serve(reader)
		if v != nil && req.OnlyTag && req.Tag != "" && (v.Gray == "" || v.Gray == config.Staged) {
			return nil
		}
		return v
	})
	if (err == nil || errors.Is(err, config.ErrNotFound)) && reader.Validate() == nil {
		c.hub.Fetched(c.session(caller.ConnID), reader.Identity, who.Name(), req.Key, doc.MD5)
	}
	return doc, err
}

// PublishConfig writes a config as an SDK does: its syntax is not checked.
type PublishConfig struct {
	Key     config.Key
	Content string
	// Meta replaces what is stored, except that an empty App or Tags is kept.
	// An unknown type becomes "text".
	Meta config.Meta
	// IfMD5, unless empty, must be the stored md5, else the error is
	// config.ErrChanged. A config that does not exist is created regardless.
	IfMD5 string
	// BetaIPs, or else Tag, write a gray version and leave the main one alone.
	BetaIPs []string
	Tag     string
	// User is the name that the caller gives. A login's name goes before it.
	User string
}

// Publish writes a new version.
func (c *Configs) Publish(ctx context.Context, caller auth.Caller, req PublishConfig) (config.Version, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Require, auth.Write, req.Key)
	if err != nil {
		return config.Version{}, err
	}
	change := config.Change{Key: req.Key, Content: []byte(req.Content), Meta: req.Meta, Keep: config.KeepOwner, IfMD5: req.IfMD5}
	if len(req.BetaIPs) > 0 {
		change.Gray, change.Rule.IPs = config.Beta, req.BetaIPs
	} else if req.Tag != "" {
		change.Gray, change.Rule.Tag = config.TagGray(req.Tag), req.Tag
	}
	result, err := c.write(ctx, who, caller, config.Write{Changes: []config.Change{change}, Supersede: true, By: config.Author{User: req.User}})
	if err != nil {
		return config.Version{}, err
	}
	return result.Written[0], nil
}

// DeleteConfig names the main version of a config, or its beta or tagged one.
type DeleteConfig struct {
	Key     config.Key
	Beta    bool
	Tag     string
	Message string
}

// Delete removes a version from service, and reports whether there was one.
// The history stays.
func (c *Configs) Delete(ctx context.Context, caller auth.Caller, req DeleteConfig) (bool, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Require, auth.Write, req.Key)
	if err != nil {
		return false, err
	}
	change := config.Change{Key: req.Key, Delete: true}
	if req.Beta {
		change.Gray = config.Beta
	} else if req.Tag != "" {
		change.Gray, change.Rule.Tag = config.TagGray(req.Tag), req.Tag
	}
	result, err := c.write(ctx, who, caller, config.Write{Changes: []config.Change{change}, Supersede: true, By: config.Author{Message: req.Message}})
	return len(result.Written) > 0, err
}

// DeleteByID deletes the configs with those IDs, all or none, and counts them.
func (c *Configs) DeleteByID(ctx context.Context, caller auth.Caller, ids []uint64) (int, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return 0, err
	}
	if len(ids) == 0 {
		return 0, ErrNothingSelected
	}
	if !c.store.Sync(ctx) {
		return 0, durable.ErrNoQuorum
	}
	found, err := c.store.Search(config.Filter{IDs: ids}, func(key config.Key) bool {
		return who.Can(auth.Read, configResource(key)) || who.Can(auth.Write, configResource(key))
	})
	if err != nil || len(found) == 0 {
		return 0, err
	}
	w := config.Write{Supersede: true}
	for _, cfg := range found {
		if err := who.Operate(auth.Write, configResource(cfg.Key)); err != nil {
			return 0, err
		}
		w.Changes = append(w.Changes, config.Change{Key: cfg.Key, Delete: true})
	}
	result, err := c.write(ctx, who, caller, w)
	return len(result.Written), err
}

// write signs and commits a write that was authorised.
func (c *Configs) write(ctx context.Context, who auth.Principal, caller auth.Caller, w config.Write) (config.Result, error) {
	w.By.User, w.By.IP = cmp.Or(who.Name(), w.By.User), caller.IP
	result, err := c.store.Write(durable.By(ctx, who.Name(), caller.IP), w)
	c.count(result)
	return result, err
}

// count adds what a command did to the metrics.
func (c *Configs) count(result config.Result) {
	for _, r := range result.Rollouts {
		c.moves.WithLabelValues(string(r.Phase)).Inc()
	}
	for _, v := range result.Written {
		c.writes.WithLabelValues(string(v.Op)).Inc()
	}
}
