package httpapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// switchEntries has each switch under the name that Nacos sets it by, and under
// the one that it shows, which Nacos takes without changing anything.
var switchEntries = map[string]naming.Switch{
	"clientBeatInterval":       naming.SwitchBeatInterval,
	"lightBeatEnabled":         naming.SwitchLightBeats,
	"pushCacheMillis":          naming.SwitchCacheTime,
	"defaultPushCacheMillis":   naming.SwitchCacheTime,
	"check":                    naming.SwitchChecks,
	"healthCheckEnabled":       naming.SwitchChecks,
	"healthCheckTimes":         naming.SwitchCheckTimes,
	"checkTimes":               naming.SwitchCheckTimes,
	"pushEnabled":              naming.SwitchPushes,
	"defaultInstanceEphemeral": naming.SwitchEphemeral,
	"tcpHealthParams":          naming.SwitchTCPPace,
	"httpHealthParams":         naming.SwitchHTTPPace,
	"mysqlHealthParams":        naming.SwitchMySQLPace,
}

// defaultCacheMillis is shown by Nacos, and since 2.0 used for nothing.
const defaultCacheMillis = 3000

func switches(r *request) (any, error) {
	if !r.server.opts.HasData() {
		return nil, errStarting
	}
	s := r.ops.Switches()
	return object{
		"clientBeatInterval": s.BeatInterval.Milliseconds(), "lightBeatEnabled": s.LightBeats,
		"defaultPushCacheMillis": s.CacheTime.Milliseconds(), "defaultCacheMillis": defaultCacheMillis,
		"healthCheckEnabled": s.Checks, "checkTimes": s.CheckTimes, "pushEnabled": s.Pushes, "defaultInstanceEphemeral": s.Ephemeral,
		"tcpHealthParams": s.Pace(catalog.CheckTCP), "httpHealthParams": s.Pace(catalog.CheckHTTP), "mysqlHealthParams": s.Pace(catalog.CheckMySQL),
	}, nil
}

// setSwitch never reports a change that it did not make. Of the switches that
// Rollcall lacks it agrees to what is so already, since set-up scripts stop at
// the first refusal.
func setSwitch(r *request) (any, error) {
	entry, value := r.required("entry"), r.required("value")
	if r.err != nil {
		return nil, r.err
	}
	var refusal error
	switch name, known := switchEntries[entry]; {
	case known && r.flag(false, "debug"):
		return "ok", change(r, ops.TrySwitch, naming.SwitchChange{Switch: name, Value: value})
	case known:
		return "ok", change(r, ops.SetSwitch, naming.SwitchChange{Switch: name, Value: value})
	case entry == "defaultCacheMillis" && value == fmt.Sprint(defaultCacheMillis):
	case entry == "overriddenServerStatus" && (value == "UP" || value == "null"): // A node that answers this is up.
	case entry == "autoChangeHealthCheckEnabled": // It lets Nacos flip healthCheckEnabled, which nothing here does.
	default:
		refusal = notSupported(fmt.Sprintf("it has no switch %.64q, only %s", entry, strings.Join(slices.Sorted(maps.Keys(switchEntries)), ", ")))
	}
	return "ok", cmp.Or(r.identifyAdmin(), refusal)
}

// ephemeral is the kind of instance that a request means.
func (r *request) ephemeral() bool { return r.flag(r.ops.Switches().Ephemeral, "ephemeral") }
