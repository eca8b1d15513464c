package httpdoor

import (
	"fmt"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/nacos"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// fixedSwitches are those of Nacos's switches that have a meaning here.
func fixedSwitches() object {
	return object{
		"clientBeatInterval": registry.Instance{}.Timing().Interval.Milliseconds(), "checkTimes": 3,
		"defaultPushCacheMillis": nacos.CacheMillis, "defaultCacheMillis": nacos.CacheMillis,
		"healthCheckEnabled": true, "pushEnabled": true, "lightBeatEnabled": true, "defaultInstanceEphemeral": true,
	}
}

func switches(*request) (any, error) { return fixedSwitches(), nil }

// setSwitch agrees to what is so already, since set-up scripts stop at the first
// refusal. It never reports a change that it did not make.
func setSwitch(r *request) (any, error) {
	entry, value := r.required("entry"), r.required("value")
	if r.err != nil {
		return nil, r.err
	}
	fixed, known := fixedSwitches()[entry]
	switch {
	case known && strings.EqualFold(value, fmt.Sprint(fixed)),
		entry == "overriddenServerStatus" && (value == "UP" || value == "null"), // A node that answers this is up.
		entry == "autoChangeHealthCheckEnabled":                                 // It lets Nacos flip healthCheckEnabled, which nothing here does.
		return "ok", r.identify()
	}
	return unsupported("its switches are fixed; to pause evictions, freeze them with the rollcall command")(r)
}
