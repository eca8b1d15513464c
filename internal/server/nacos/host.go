package nacos

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// hostOverhead is about what a host's JSON has beside its metadata and the name of its service.
const hostOverhead = 330

// A Host is an instance as Nacos lists it, with the values derived from its metadata.
// It is written by hand, since each change of a service encodes all its hosts anew.
type Host struct {
	catalog.Instance
	// Service is its group@@name.
	Service string
	// Legacy adds "valid" for 1.x clients; the Go SDK v1 hands that to subscribers.
	Legacy bool
}

// MarshalJSON implements json.Marshaler.
func (h Host) MarshalJSON() ([]byte, error) { return h.append(nil), nil }

// InstanceID returns the ID that its client chose, or else the one that Nacos would make.
func (h *Host) InstanceID() string {
	if h.ID != "" {
		return h.ID
	}
	return h.IP + "#" + strconv.Itoa(h.Port) + "#" + h.Cluster + "#" + h.Service
}

func (h *Host) append(b []byte) []byte {
	timing := h.Timing()
	b = appendText(b, `{"instanceId":`, h.InstanceID())
	b = appendText(b, `,"ip":`, h.IP)
	b = strconv.AppendInt(append(b, `,"port":`...), int64(h.Port), 10)
	b = wire.Double(h.Weight).Append(append(b, `,"weight":`...))
	b = strconv.AppendBool(append(b, `,"healthy":`...), h.Healthy)
	b = strconv.AppendBool(append(b, `,"enabled":`...), h.Enabled)
	b = strconv.AppendBool(append(b, `,"ephemeral":`...), h.Ephemeral)
	b = appendText(b, `,"clusterName":`, h.Cluster)
	b = appendText(b, `,"serviceName":`, h.Service)
	b = h.Metadata.AppendJSON(append(b, `,"metadata":`...))
	b = strconv.AppendInt(append(b, `,"instanceHeartBeatInterval":`...), timing.Interval.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"instanceHeartBeatTimeOut":`...), timing.Unhealthy.Milliseconds(), 10)
	b = strconv.AppendInt(append(b, `,"ipDeleteTimeout":`...), timing.Remove.Milliseconds(), 10)
	scheme := h.Metadata.Get("preserved.instance.id.generator")
	if h.Metadata.IsZero() {
		scheme = "simple"
	}
	if scheme != "" {
		b = appendText(b, `,"instanceIdGenerator":`, scheme)
	}
	if h.Legacy {
		b = strconv.AppendBool(append(b, `,"valid":`...), h.Healthy)
	}
	return append(b, '}')
}

// appendText appends some JSON, and then value as a string.
func appendText(b []byte, before, value string) []byte {
	b, _ = jsontext.AppendQuote(append(b, before...), value) // Its one error, bad UTF-8, still gives valid JSON.
	return b
}
