package httpapi

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	fieldEnd = "\x02"
	entryEnd = "\x01"
	// A poll is answered pollMargin before the time that the client asked for,
	// but is held for shortestPoll at least. Both are Nacos's figures.
	pollMargin   = 500 * time.Millisecond
	shortestPoll = 10 * time.Second
)

var errBadListen = fault.Errorf(fault.Invalid, "invalid probeModify")

// parseListens reads entries of the form dataId ^B group ^B md5 [^B tenant] ^A.
// Text after the last ^A is ignored.
func parseListens(text string, limit int) ([]listen.Watch, error) {
	var watches []listen.Watch
	for {
		entry, rest, complete := strings.Cut(text, entryEnd)
		if !complete {
			break
		}
		fields := strings.SplitN(entry, fieldEnd, 5)
		if len(fields) < 3 || len(fields) > 4 {
			return nil, errBadListen
		}
		if len(watches) == limit {
			return nil, fault.Errorf(fault.TooLarge, "the limit on configs in one long poll is %d", limit)
		}
		fields = append(fields, "")
		watches = append(watches, nacos.Watch(wire.ConfigListenContext{
			Config: wire.Config{DataID: fields[0], Group: fields[1], Tenant: fields[3]}, MD5: fields[2],
		}))
		text = rest
	}
	if len(watches) == 0 {
		return nil, errBadListen
	}
	return watches, nil
}

func formatChanges(changed []listen.Watch) string {
	var text strings.Builder
	for _, w := range changed {
		text.WriteString(w.Key.DataID + fieldEnd + w.Key.Group)
		if w.Spelling != "" {
			text.WriteString(fieldEnd + w.Spelling)
		}
		text.WriteString(entryEnd)
	}
	return url.QueryEscape(text.String())
}

// holdTime returns how long the client wants to wait, and whether it long-polls at all.
func (r *request) holdTime() (hold time.Duration, long bool) {
	millis := r.Header.Get("Long-Pulling-Timeout")
	if millis == "" {
		return 0, false
	}
	asked, err := time.ParseDuration(millis + "ms")
	if err != nil {
		r.fail(fault.Errorf(fault.Invalid, "Long-Pulling-Timeout must be a number of milliseconds"))
	}
	if strings.EqualFold(r.Header.Get("Long-Pulling-Timeout-No-Hangup"), "true") {
		return 0, true
	}
	return max(asked, shortestPoll+pollMargin) - pollMargin, true
}

func pollConfigs(r *request) (any, error) {
	// Nacos decodes the value a second time.
	watches, err := parseListens(unescape(r.params["Listening-Configs"]), r.ops.ConfigLimits().Listens)
	r.fail(err)
	hold, long := r.holdTime()
	changed, err := do(r, ops.PollConfigs, ops.ConfigWatches{Watches: watches, Tag: r.Header.Get(nacos.TagHeader), Wait: hold})
	if err != nil && r.Context().Err() == nil { // A poll that a stopping node cuts short just ends.
		return nil, err
	}
	forbidCaching(r.header)
	if !long {
		old := nacos.Each(changed, func(w listen.Watch) string { return w.Key.DataID + ":" + w.Key.Group + ";" })
		r.header.Set("Probe-Modify-Response", strings.Join(old, ""))
		r.header.Set("Probe-Modify-Response-New", formatChanges(changed))
	}
	if !long || len(changed) == 0 {
		return "", nil
	}
	return formatChanges(changed) + "\n", nil
}

// listenersOfConfig answers which md5 each listening address holds.
func listenersOfConfig(r *request) (any, error) {
	return r.listeners("config", listen.Query{Keys: []config.Key{r.configKey()}}, func(e listen.Evidence) string { return e.Reader.IP })
}

// listensOfAddress answers which md5 an address holds of each config.
func listensOfAddress(r *request) (any, error) {
	all, namespace := r.flag(r.dialect == v1 && r.tenant() == "" && !r.has("all"), "all"), nacos.Namespace(r.tenant())
	return r.listeners("ip", listen.Query{IP: r.required("ip")}, func(e listen.Evidence) string {
		if !all && e.Key.Namespace != namespace {
			return ""
		}
		return strings.TrimSuffix(e.Key.DataID+"+"+e.Key.Group+"+"+r.spell(e.Key.Namespace), "+")
	})
}

// listeners lists md5s under the names that name gives, leaving out those it calls "".
func (r *request) listeners(queryType string, query listen.Query, name func(listen.Evidence) string) (any, error) {
	found, err := do(r, ops.ListConfigListeners, query)
	held := map[string]string{}
	for _, e := range found {
		held[name(e)] = e.Held
	}
	delete(held, "")
	if r.dialect == v3 {
		return object{"queryType": queryType, "listenersStatus": held}, err
	}
	return object{"collectStatus": http.StatusOK, "lisentersGroupkeyStatus": held}, err // Nacos spells it so.
}
