package catalog

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// MaxWeight is the largest weight that an operator may set.
const MaxWeight = 10000

const maxCheckText = 16 << 10

// The errors of the registry that protocols have their own words for.
var (
	ErrBadName    = fault.Define(fault.Invalid, "bad-name")
	ErrBadCluster = fault.Define(fault.Invalid, "bad-cluster")
	ErrBadWeight  = fault.Define(fault.Invalid, "bad-weight")
	ErrBadTiming  = fault.Define(fault.Invalid, "bad-timing")

	ErrServicePersistent = fault.Define(fault.Conflict, "service-persistent")
	ErrServiceEphemeral  = fault.Define(fault.Conflict, "service-ephemeral")
	ErrServiceNotFound   = fault.Define(fault.NotFound, "service-not-found")
	ErrServiceExists     = fault.Define(fault.Exists, "service-exists")
	ErrServiceNotEmpty   = fault.Define(fault.Conflict, "service-not-empty")
	ErrInstanceNotFound  = fault.Define(fault.NotFound, "instance-not-found")
	ErrCheckRunning      = fault.Define(fault.Conflict, "check-running")
)

// Clean fills in the defaults, and refuses a key that no client could use.
func (k ServiceKey) Clean() (ServiceKey, error) {
	k.Namespace = cmp.Or(k.Namespace, DefaultNamespace)
	k.Group = cmp.Or(k.Group, DefaultGroup)
	return k, cmp.Or(
		checkName("namespace", k.Namespace, 128),
		checkName("group", k.Group, 128),
		checkName("service name", k.Name, 512),
	)
}

// Check refuses an address that cannot be one. It is not parsed as an IP.
func (a Addr) Check() error {
	if a.Port < 0 || a.Port > math.MaxUint16 {
		return &fault.FieldError{Field: "port", Err: fault.New(fault.Invalid, "naming.bad-port", a.Port)}
	}
	if strings.ContainsFunc(a.IP, unicode.IsSpace) {
		return &fault.FieldError{Field: "ip", Err: ErrBadName.With("naming.ip-has-space")}
	}
	return checkName("ip", a.IP, 128)
}

// Clean fills in the default cluster and checks the rest.
func (p Place) Clean() (Place, error) {
	p.Cluster = cmp.Or(strings.TrimSpace(p.Cluster), DefaultCluster)
	return p, cmp.Or(p.Check(), CheckCluster(p.Cluster))
}

// CheckCluster refuses a cluster name that a filter could not select.
func CheckCluster(name string) error {
	if strings.Contains(name, ",") {
		return ErrBadCluster
	}
	return checkName("cluster name", name, 64)
}

// Clean fills in the defaults, and refuses an instance that could not be listed.
func (i Instance) Clean(maxMetadata int) (Instance, error) {
	place, err := i.Place.Clean()
	i.Place = place
	if err != nil {
		return i, err
	}
	if math.IsNaN(i.Weight) || math.IsInf(i.Weight, 0) {
		return i, ErrBadWeight
	}
	if len(i.ID) > 1024 || !utf8.ValidString(i.ID) {
		return i, ErrBadName.With("naming.bad-instance-id")
	}
	if t := i.Timing(); t.Interval > min(t.Unhealthy, t.Remove) {
		return i, ErrBadTiming
	}
	return i, i.Metadata.check(maxMetadata)
}

// Check refuses an edit that an operator may not make.
func (e Edit) Check(maxMetadata int) error {
	if w := e.Weight; w != nil && (math.IsNaN(*w) || *w < 0 || *w > MaxWeight) {
		return ErrBadWeight
	}
	return CheckMetadata(e.Metadata, maxMetadata)
}

// Check refuses a health check that could not be run.
func (c Check) Check() error {
	switch {
	case !slices.Contains([]CheckType{CheckTCP, CheckHTTP, CheckMySQL, CheckNone}, c.Type):
		return fault.New(fault.Invalid, "naming.bad-check-type")
	case c.Port < 0 || c.Port > math.MaxUint16:
		return fault.New(fault.Invalid, "naming.bad-check-port", c.Port)
	case len(c.Path)+len(c.Headers)+len(c.User)+len(c.Password)+len(c.Query) > maxCheckText:
		return fault.New(fault.TooLarge, "naming.check-too-long", maxCheckText)
	case strings.ContainsFunc(c.Path+c.Headers, unicode.IsControl):
		return fault.New(fault.Invalid, "naming.check-has-control")
	}
	return nil
}

// CheckRequest refuses an HTTP check that would not send or expect what it says. Nacos's API takes those.
func (c Check) CheckRequest() error {
	if c.Type != CheckHTTP {
		return nil
	}
	if c.ExpectedStatus < http.StatusOK || c.ExpectedStatus > 599 {
		return fault.New(fault.Invalid, "naming.bad-check-status", c.ExpectedStatus)
	}
	for field := range strings.SplitSeq(c.Headers, "|") {
		name, _, named := strings.Cut(field, ":")
		if strings.TrimSpace(field) != "" && (!named || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name))) {
			return fault.New(fault.Invalid, "naming.bad-check-header", field)
		}
	}
	if path, err := url.Parse(c.Path); err != nil || path.Scheme+path.Host+path.Fragment != "" || strings.ContainsFunc(c.Path, unicode.IsSpace) {
		return fault.New(fault.Invalid, "naming.bad-check-path", c.Path)
	}
	return nil
}

// CheckMetadata refuses metadata that is not text, or whose keys and values
// together have more than limit bytes.
func CheckMetadata(metadata map[string]string, limit int) error {
	return NewMetadata(metadata).check(limit)
}

func (m Metadata) check(limit int) error {
	size := 0
	for key, value := range m.All() {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fault.New(fault.Invalid, "naming.metadata-not-text")
		}
		size += len(key) + len(value)
	}
	if size > limit {
		return fault.New(fault.TooLarge, "naming.metadata-too-large", size, limit)
	}
	return nil
}

// checkName is as lenient as Nacos 1.4, which took any script. "@@" is what
// SDKs join names with.
func checkName(what, name string, longest int) error {
	switch {
	case strings.TrimSpace(name) == "":
		return ErrBadName.With("naming.name-required", nameOf(what))
	case utf8.RuneCountInString(name) > longest:
		return &fault.FieldError{Field: what, Longest: longest, Err: ErrBadName.With("naming.name-too-long", nameOf(what), longest)}
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, "@@"):
		return &fault.FieldError{Field: what, Err: ErrBadName.With("naming.name-not-text", nameOf(what))}
	}
	return nil
}

func nameOf(field string) message.Message {
	return message.New("namepart." + strings.ReplaceAll(field, " ", "-"))
}
