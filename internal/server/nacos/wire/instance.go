package wire

import (
	"net"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Instance is one provider's address. No field is omitted when it is zero:
// Java and Python would read an absent weight as 1 and an absent flag as true.
type Instance struct {
	InstanceID  string    `json:"instanceId"`
	IP          string    `json:"ip"`
	Port        int       `json:"port"`
	Weight      float64   `json:"weight"`
	Healthy     bool      `json:"healthy"`
	Enabled     bool      `json:"enabled"`
	Ephemeral   bool      `json:"ephemeral"`
	ClusterName string    `json:"clusterName"`
	ServiceName string    `json:"serviceName"` // group@@name in answers.
	Metadata    StringMap `json:"metadata"`
}

// NewInstance returns an instance with Nacos's defaults.
func NewInstance(ip string, port int) Instance {
	return Instance{IP: ip, Port: port, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true, ClusterName: "DEFAULT"}
}

// Addr returns the instance's ip:port.
func (i *Instance) Addr() string { return net.JoinHostPort(i.IP, strconv.Itoa(i.Port)) }

// UnmarshalJSONFrom gives absent fields Nacos's defaults, not Go's zero values.
func (i *Instance) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields Instance
	*i = NewInstance("", 0)
	return json.UnmarshalDecode(dec, (*fields)(i))
}

// ServiceInfo is a service's complete list of instances, as a client reads it.
// The server writes it with nacos.List.
type ServiceInfo struct {
	Name                     string     `json:"name"`
	GroupName                string     `json:"groupName"`
	Clusters                 string     `json:"clusters"`
	CacheMillis              int        `json:"cacheMillis"`
	LastRefTime              int64      `json:"lastRefTime"`
	ReachProtectionThreshold bool       `json:"reachProtectionThreshold"`
	Hosts                    []Instance `json:"hosts"`
}
