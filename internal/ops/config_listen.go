package ops

import (
	"cmp"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
)

// ConnectConfigs lets the connection with that ID listen to configs, until the function
// that it returns is called. Its pushes go to sink. Connecting grants nothing.
func (o *Ops) ConnectConfigs(connID string, sink listen.Sink) (disconnect func()) {
	return o.domain.Listeners.Connect(connID, sink)
}

// ConfigWatches is a batch of watches. Those that are invalid or forbidden are left out.
type ConfigWatches struct {
	Watches []listen.Watch
	// Tag is the tag that the caller carries, if any.
	Tag string
	// Wait is how long PollConfigs waits for a change. It may be 0.
	Wait time.Duration
}

func (c call) admitWatches(in ConfigWatches) (listen.Client, []listen.Watch, error) {
	client := listen.Client{Reader: c.configReader(in.Tag), Agent: c.caller.Agent, User: c.who.Name(), Allowed: c.Configs.ReadableBy(c.who)}
	watches, err := c.Listeners.Admit(client, in.Watches, c.mayRead)
	return client, watches, err
}

// mayRead refuses a config that the caller may not read as it is now.
func (c call) mayRead(key config.Key) error {
	if err := c.who.Require(auth.Read, key.Resource()); err != nil {
		return err
	}
	return c.Configs.RequireSecret(c.who, key)
}

// ListenToConfigs adds watches to the caller's connection, and returns those whose md5 is out of date.
var ListenToConfigs = declare(Spec{Access: Read, ForApplications: true}, func(c call, in ConfigWatches) ([]listen.Watch, error) {
	client, watches, err := c.admitWatches(in)
	if err != nil {
		return nil, err
	}
	return c.Listeners.Listen(c.Context, c.caller.ConnID, client, watches)
})

// UnlistenToConfigs drops watches from the caller's connection.
var UnlistenToConfigs = declareChange(Spec{Access: Filtered, ForApplications: true}, func(c call, in ConfigWatches) error {
	c.Listeners.Unlisten(c.caller.ConnID, in.Watches)
	return nil
})

// PollConfigs is ListenToConfigs without a connection: it waits until a watch is out of date.
var PollConfigs = declare(Spec{Access: Read, ForApplications: true}, func(c call, in ConfigWatches) ([]listen.Watch, error) {
	client, watches, err := c.admitWatches(in)
	if err != nil {
		return nil, err
	}
	for i, w := range watches { // Over HTTP they were given the text of an encrypted config.
		watches[i].MD5 = c.Configs.StoredMD5(w.Key, w.MD5, func(now *config.Config) *config.Version { return now.Serve(client.Reader) })
	}
	return c.Listeners.Poll(c.Context, client, watches, in.Wait)
})

// ListConfigListeners says who listens to some configs, or what the clients at an address listen to.
var ListConfigListeners = declare(Spec{Access: Read}, func(c call, q listen.Query) ([]listen.Evidence, error) {
	if err := cmp.Or(config.Authorise(c.who, auth.Read, q.Keys...), c.Configs.RequireSecret(c.who, q.Keys...)); err != nil {
		return nil, err
	}
	return c.Listeners.Listeners(c, q, c.who), nil
})

// ConfigWait asks how far a config has got.
type ConfigWait struct {
	ConfigName
	Wait    Duration `query:"wait" doc:"Wait this long for the status to be done, or for a rejection."`
	Applied bool     `query:"applied" doc:"Be done only when every application has reported applied."`
}

// Waits implements Waiter.
func (w ConfigWait) Waits() time.Duration { return w.Wait.Duration }

// ConfigStatus gathers the evidence on a config's listeners.
var ConfigStatus = onConfig(Spec{
	Access: Read, Route: "GET /config/status", ID: "config-status", Summary: "Show which listener has which version, on all nodes",
}, func(c call, in ConfigWait) (listen.Progress, error) {
	need := listen.Fetched
	if in.Applied {
		need = listen.Applied
	}
	return c.Listeners.Await(c, in.ConfigKey(), need, in.Waits(), func() error { return c.mayRead(in.ConfigKey()) })
})

// ConfigReport is what an application did with a config.
type ConfigReport struct {
	IP      string            `json:"ip,omitempty" doc:"The address that the SDK declares. That of this call unless given."`
	App     string            `json:"app,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Outcome config.Outcome    `json:"outcome" enum:"applied,rejected,overridden,cleared"`
	MD5     string            `json:"md5,omitempty" doc:"Of the content that was applied or rejected. That of empty content stands for a deletion."`
	Error   string            `json:"error,omitempty"`
}

// ReportConfig needs only the right to read, with which it speaks for the caller's own listeners.
var ReportConfig = onConfig(Spec{
	Access: Read, ForApplications: true, Route: "POST /config/report", ID: "report-config",
	Summary: "Say that an application applied or rejected a config",
	Description: "`ip`, `app` and `labels` must be those of the application's listener, as `config-status` shows them, " +
		"and the caller must be the listener's user, or one who may write the config.",
}, func(c call, in ConfigRequest[ConfigReport]) (None, error) {
	client := config.Identity{IP: cmp.Or(in.Body.IP, c.caller.IP), App: in.Body.App, Labels: in.Body.Labels}
	r := config.Report{Key: in.ConfigKey(), Client: client, Outcome: in.Body.Outcome, MD5: in.Body.MD5, Error: in.Body.Error}
	r.MD5 = c.Configs.StoredMD5(r.Key, r.MD5, func(now *config.Config) *config.Version { return now.Serve(config.Reader{Identity: client}) })
	if !c.who.Can(auth.Write, in.ConfigKey().Resource()) {
		r.User = c.who.Name()
	}
	return None{}, c.Configs.Report(c, r)
})

// ReleasedWith names the configs that an application must take or refuse together with one.
type ReleasedWith struct {
	Configs []config.Key `json:"configs"`
}

// ListReleasedWith needs no right to a manifest, which an application may well lack.
var ListReleasedWith = onConfig(Spec{
	Access: Read, ForApplications: true, Route: "GET /config/released-with", ID: "list-released-with",
	Summary: "List the readable configs that share a release or a rollout with a config",
}, func(c call, in ConfigName) (ReleasedWith, error) {
	keys, err := c.Configs.ReleasedWith(c, in.ConfigKey(), c.Configs.ReadableBy(c.who))
	return ReleasedWith{Configs: keys}, err
})
