package catalog

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// MaxWeight is the largest weight that an operator may set.
const MaxWeight = 10000

const maxCheckText = 16 << 10

// The errors of the registry that doors have their own words for.
var (
	ErrBadName    = fault.Sentinel(fault.Invalid, "bad-name", "a name is not allowed")
	ErrBadCluster = fault.Sentinel(fault.Invalid, "bad-cluster", "the cluster name must not contain a comma")
	ErrBadWeight  = fault.Sentinel(fault.Invalid, "bad-weight", "the weight must be a number from 0 to 10000")
	ErrBadTiming  = fault.Sentinel(fault.Invalid, "bad-timing", "the beat interval must not be longer than the beat timeout or the delete timeout")

	ErrServicePersistent = fault.Sentinel(fault.Conflict, "service-persistent", "the service is persistent and takes no ephemeral instance")
	ErrServiceEphemeral  = fault.Sentinel(fault.Conflict, "service-ephemeral", "the service is ephemeral and takes no persistent instance")
	ErrServiceNotFound   = fault.Sentinel(fault.NotFound, "service-not-found", "no such service")
	ErrServiceExists     = fault.Sentinel(fault.Exists, "service-exists", "the service exists already")
	ErrServiceNotEmpty   = fault.Sentinel(fault.Conflict, "service-not-empty", "the service still has instances")
	ErrInstanceNotFound  = fault.Sentinel(fault.NotFound, "instance-not-found", "no such instance")
	ErrCheckRunning      = fault.Sentinel(fault.Conflict, "check-running", "the cluster's health check decides; set its type to NONE first")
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
		return &fault.FieldError{Field: "port", Err: fault.Errorf(fault.Invalid, "port %d is not between 0 and 65535", a.Port)}
	}
	if strings.ContainsFunc(a.IP, unicode.IsSpace) {
		return &fault.FieldError{Field: "ip", Err: ErrBadName.Withf("the ip must not contain white space")}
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
	var err error
	if i.Place, err = i.Place.Clean(); err != nil {
		return i, err
	}
	if math.IsNaN(i.Weight) || math.IsInf(i.Weight, 0) {
		return i, ErrBadWeight
	}
	if len(i.ID) > 1024 || !utf8.ValidString(i.ID) {
		return i, ErrBadName.Withf("the instance id must be text of at most 1024 bytes")
	}
	if t := i.Timing(); t.Interval > min(t.Unhealthy, t.Remove) {
		return i, ErrBadTiming
	}
	return i, checkMetadata(i.Metadata.All(), maxMetadata)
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
		return fault.Errorf(fault.Invalid, "the health check's type must be TCP, HTTP, MYSQL or NONE")
	case c.Port < 0 || c.Port > math.MaxUint16:
		return fault.Errorf(fault.Invalid, "the check port %d is not between 0 and 65535", c.Port)
	case len(c.Path)+len(c.Headers)+len(c.User)+len(c.Password)+len(c.Query) > maxCheckText:
		return fault.Errorf(fault.TooLarge, "the health check's settings are longer than %d bytes", maxCheckText)
	case strings.ContainsFunc(c.Path+c.Headers, unicode.IsControl):
		return fault.Errorf(fault.Invalid, "the health check's path and headers must not contain control characters")
	}
	return nil
}

// CheckMetadata refuses metadata that is not text, or whose keys and values
// together have more than limit bytes.
func CheckMetadata(metadata map[string]string, limit int) error {
	return checkMetadata(maps.All(metadata), limit)
}

func checkMetadata(metadata iter.Seq2[string, string], limit int) error {
	size := 0
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fault.Errorf(fault.Invalid, "the metadata is not valid UTF-8")
		}
		size += len(key) + len(value)
	}
	if size > limit {
		return fault.Errorf(fault.TooLarge, "the metadata has %d bytes; the metadata limit is %d", size, limit)
	}
	return nil
}

// checkName is as lenient as Nacos 1.4, which took any script. "@@" is what
// SDKs join names with.
func checkName(what, name string, longest int) error {
	switch {
	case strings.TrimSpace(name) == "":
		return ErrBadName.Withf("the %s is required", what)
	case utf8.RuneCountInString(name) > longest:
		return &fault.FieldError{Field: what, Longest: longest, Err: ErrBadName.Withf("the %s is longer than %d characters", what, longest)}
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, "@@"):
		return &fault.FieldError{Field: what, Err: ErrBadName.Withf("the %s must be text without control characters or @@", what)}
	}
	return nil
}
