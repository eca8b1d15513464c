package timeline

import (
	"net"
	"slices"
	"strings"
	"time"
)

// Filter selects events. A field that is not set selects all.
type Filter struct {
	Since     time.Time `json:"since,omitzero"`
	Kinds     []Kind    `json:"kinds,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Group     string    `json:"group,omitempty"`
	Service   string    `json:"service,omitempty"`
	DataID    string    `json:"dataId,omitempty"`
	// Address is an instance's ip:port, or an ip for any port.
	Address string `json:"address,omitempty"`
}

func (f *Filter) matches(e *Event) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Service, e.Service) && is(f.DataID, e.DataID) && is(f.Namespace, e.Namespace) && is(f.Group, e.Group) &&
		(f.Address == "" || OnAddress(e.Instance, f.Address)) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, e.Kind)) && !e.Time.Before(f.Since)
}

// OnAddress reports whether an instance's ip:port is address, or has it as its ip.
func OnAddress(instance, address string) bool {
	ip, _, err := net.SplitHostPort(instance)
	return instance == address || err == nil && ip == strings.Trim(address, "[]")
}
