package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// overrideEvery is how often a failover file is reported; the server believes it
// for three minutes.
const overrideEvery = time.Minute

// A watch follows one config. Its plain fields belong to its follower's goroutine.
type watch struct {
	follower
	client  *Client
	key     Key
	deliver func(*watch, Config)
	// served is the server's content, or the snapshot's until the server has
	// answered. Its Source is empty while neither is known.
	served, delivered Config
	overrideSaid      time.Time
	// ignored is why the failover file could not be used when it was last looked at.
	ignored string
	// overrideFault is why the application does not run the failover file, or nil.
	overrideFault atomic.Pointer[string]
	// unsent is the latest verdict that the server has not yet been told.
	unsent atomic.Pointer[report]
}

type report struct {
	IP      string            `json:"ip,omitempty"`
	App     string            `json:"app,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Outcome string            `json:"outcome"`
	MD5     string            `json:"md5,omitempty"`
	Error   string            `json:"error,omitempty"`
	// running, on a rejection, is the unsent report on what stays in force.
	running *report
}

// Watch calls apply with the config before it returns, and again after each
// change until ctx ends. A config that does not exist has no Content. What apply
// returns is reported to the server, as applied or as rejected with that error.
//
// Calls for one Watch never overlap, and one that is slow skips to the latest
// content. Watch fails, and watches nothing, where Get would fail for another
// reason than ErrNotFound.
func (c *Client) Watch(ctx context.Context, key Key, apply func(Config) error) error {
	return c.watch(ctx, key, func(w *watch, config Config) { w.judged(config, w.blame(config, apply(config))) })
}

func (c *Client) watch(ctx context.Context, key Key, deliver func(*watch, Config)) error {
	first, err := c.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	w := &watch{client: c, key: key, deliver: deliver}
	w.follower = follower{
		topic: topic{group: key.group(), name: key.DataID}, sync: w.sync, look: w.look,
		leave: func(ctx context.Context) error { _, err := w.listen(ctx, false); return err },
	}
	if first.Source != FromFailover {
		w.served = first
	}
	c.attach(&w.follower)
	w.offer(first)
	c.follow(ctx, &w.follower)
	return nil
}

// look delivers what should be in force: the failover file, or what is served.
func (w *watch) look() {
	config, err := w.client.failover(w.key)
	if err == nil {
		w.ignored = ""
	} else if w.ignored != err.Error() {
		w.ignored = err.Error()
		w.client.opts.Logger.Warn(ignoringFailover, "error", err)
	}
	if config.Content == "" {
		config = w.served
	}
	if config.Source == "" {
		var found bool
		config, found = w.client.snapshot(w.key)
		if !found {
			return
		}
	}
	w.offer(config)
}

func (w *watch) offer(config Config) {
	switch {
	case config.Source == FromFailover && (w.delivered.Source != FromFailover || time.Since(w.overrideSaid) >= overrideEvery):
		w.overrideSaid = time.Now()
		w.sayOverridden()
	case config.Source != FromFailover && w.delivered.Source == FromFailover:
		w.overrideFault.Store(nil)
		w.say(report{Outcome: "cleared"})
	}
	if config != w.delivered {
		w.delivered = config
		w.deliver(w, config)
	}
}

// judged reports what the application made of a content. Any goroutine may call it.
func (w *watch) judged(config Config, verdict error) {
	switch {
	case config.Source == FromFailover:
		w.judgedOverride(verdict)
	case config.Content == "":
	case verdict != nil:
		w.say(report{Outcome: "rejected", MD5: config.MD5(), Error: brief(verdict)})
	default:
		w.say(report{Outcome: "applied", MD5: config.MD5()})
	}
}

// brief keeps a report small enough to be accepted: parsers quote what they refuse.
func brief(err error) string { return fmt.Sprintf("%.1000s", err) }

// judgedOverride tells the operator, who would otherwise believe that a failover
// file has taken effect.
func (w *watch) judgedOverride(verdict error) {
	if verdict == nil {
		w.overrideFault.Store(nil)
	} else {
		w.overrideFault.Store(new(brief(verdict)))
		w.client.opts.Logger.Warn(ignoringFailover, "error", brief(verdict))
	}
	w.sayOverridden()
}

func (w *watch) sayOverridden() {
	r := report{Outcome: "overridden", Error: w.client.FailoverPath(w.key)}
	if fault := w.overrideFault.Load(); fault != nil {
		r.Error = *fault
	}
	w.say(r)
}

func (w *watch) say(r report) {
	if last := w.unsent.Load(); last != nil && r.Outcome == "rejected" {
		r.running = last.running
		if last.Outcome == "applied" {
			r.running = last
		}
	}
	w.unsent.Store(&r)
	w.wake()
}

// sync tells the server which content the client holds, and fetches if that is
// not the one due. It comes round again to confirm what it fetched.
func (w *watch) sync(ctx context.Context) error {
	changed, err := w.listen(ctx, true)
	switch {
	case errors.Is(err, ErrRefused):
		w.client.confirm(w.key, "")
		if w.served.Source == FromSnapshot {
			w.served = Config{}
		}
		return err
	case err != nil:
		return err
	case !changed && w.served.Source == FromServer:
		w.client.confirm(w.key, w.served.saved())
		w.client.share(&w.follower, w.served.MD5())
		return w.flush(ctx)
	}
	config, err := w.client.fetch(ctx, w.key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if config == w.served {
		return errors.Join(w.flush(ctx), unavailable(errors.New("the server announces a change and serves none")))
	}
	w.served = config
	w.look()
	w.wake()
	return nil
}

func (w *watch) listen(ctx context.Context, on bool) (changed bool, err error) {
	var reply wire.ConfigChangeBatchListenResponse
	err = w.client.call(ctx, wire.TypeConfigBatchListen, wire.ConfigBatchListenRequest{
		Listen: &on, Contexts: []wire.ConfigListenContext{{Config: w.client.wireConfig(w.key), MD5: w.served.MD5()}},
	}, &reply)
	return len(reply.ChangedConfigs) > 0, err
}

func (w *watch) flush(ctx context.Context) error {
	unsent := w.unsent.Load()
	if unsent == nil {
		return nil
	}
	if unsent.running != nil {
		if err := w.send(ctx, *unsent.running); err != nil {
			return err
		}
	}
	if err := w.send(ctx, *unsent); err != nil {
		return err
	}
	w.unsent.CompareAndSwap(unsent, nil)
	return nil
}

func (w *watch) send(ctx context.Context, r report) error {
	c := w.client
	r.IP, r.App, r.Labels = c.link.localIP(), c.opts.App, c.opts.Labels
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	query := url.Values{"namespace": {c.namespace()}, "group": {w.key.group()}, "dataId": {w.key.DataID}}
	return c.api(ctx, "config/report", query, string(wire.MustMarshal(r)))
}
