package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

const (
	// longestPoll bounds how long a client may ask to be kept waiting.
	longestPoll = 5 * time.Minute
	// longestEcho bounds the md5, the spelling and the tag that a watch keeps.
	longestEcho = 1024
)

// Connect lets the connection with that ID listen to configs, until the
// function that it returns is called. Its pushes go to sink.
func (c *Configs) Connect(connID string, sink listen.Sink) (disconnect func()) {
	session := c.hub.Open(sink)
	c.sessions.Store(connID, session)
	return func() {
		c.sessions.CompareAndDelete(connID, session)
		session.Close()
	}
}

// session returns the session of a connection, or nil.
func (c *Configs) session(connID string) *listen.Session {
	value, _ := c.sessions.Load(connID)
	session, _ := value.(*listen.Session)
	return session
}

// ListenConfigs is a batch of watches.
type ListenConfigs struct {
	Watches []listen.Watch
	// Tag is the tag that the caller carries, if any.
	Tag string
}

// Listen adds watches to the caller's connection, and returns those whose md5
// is out of date. Watches that are invalid or forbidden are left out, so that
// one of them does not silence the rest; if none is left, that is the error.
func (c *Configs) Listen(ctx context.Context, caller auth.Caller, req ListenConfigs) ([]listen.Watch, error) {
	client, watches, err := c.admitWatches(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	session := c.session(caller.ConnID)
	if session == nil {
		return nil, fault.Errorf(fault.Unavailable, "the connection is not open")
	}
	return session.Listen(ctx, client, watches)
}

// Unlisten drops watches from the caller's connection.
func (c *Configs) Unlisten(ctx context.Context, caller auth.Caller, req ListenConfigs) error {
	if _, err := c.gate.Identify(ctx, caller); err != nil {
		return err
	}
	keys := make([]config.Key, len(req.Watches))
	for i, w := range req.Watches {
		keys[i] = w.Key
	}
	if session := c.session(caller.ConnID); session != nil {
		session.Unlisten(keys)
	}
	return nil
}

// Poll is Listen without a connection: it waits until a watch is out of date,
// or returns none after wait, which may be 0.
func (c *Configs) Poll(ctx context.Context, caller auth.Caller, req ListenConfigs, wait time.Duration) ([]listen.Watch, error) {
	client, watches, err := c.admitWatches(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	return c.hub.Poll(ctx, client, watches, min(wait, longestPoll))
}

func (c *Configs) admitWatches(ctx context.Context, caller auth.Caller, req ListenConfigs) (listen.Client, []listen.Watch, error) {
	who, err := c.gate.Identify(ctx, caller)
	if err != nil {
		return listen.Client{}, nil, err
	}
	client := listen.Client{
		Reader: config.Reader{Identity: configIdentity(caller.Client), Tag: req.Tag}, Agent: caller.Agent,
		User: who.Name(), Allowed: readableConfigs(who),
	}
	if err := client.Validate(); err != nil {
		return client, nil, err
	}
	if limit := c.Limits().Listens; len(req.Watches) > limit {
		return client, nil, fault.Errorf(fault.TooLarge, "the limit on configs that one connection listens to is %d", limit)
	}
	var refusal error
	watches := slices.DeleteFunc(slices.Clone(req.Watches), func(w listen.Watch) bool {
		err := checkConfigs(who, auth.Principal.Require, auth.Read, w.Key)
		if err == nil && max(len(w.MD5), len(w.Spelling), len(req.Tag)) > longestEcho {
			err = fault.Errorf(fault.Invalid, "the md5 or the tag for %s is too long", w.Key)
		}
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(watches) == 0 {
		return client, nil, refusal
	}
	return client, watches, nil
}

// ConfigListeners asks who listens to Key or, if IP is set, what the clients
// at that address listen to.
type ConfigListeners struct {
	Key config.Key
	IP  string
}

// Listeners returns the listeners on all nodes that answer, by key and client.
// Of each, Reader.IP is the address and Held the md5 that it last reported.
func (c *Configs) Listeners(ctx context.Context, caller auth.Caller, req ConfigListeners) ([]listen.Evidence, error) {
	query := listen.Query{IP: req.IP}
	if req.IP == "" {
		query.Keys = []config.Key{req.Key}
	}
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return nil, err
	}
	if err := checkConfigs(who, auth.Principal.Operate, auth.Read, query.Keys...); err != nil {
		return nil, err
	}
	found, _ := c.hub.Gather(ctx, query)
	found = slices.DeleteFunc(found, func(e listen.Evidence) bool {
		return e.Source != listen.Listening || !who.Can(auth.Read, configResource(e.Key))
	})
	slices.SortFunc(found, func(a, b listen.Evidence) int { return cmp.Or(a.Key.Compare(b.Key), cmp.Compare(a.Client, b.Client)) })
	return found, nil
}
