package model

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const (
	maxLabel = 63
	maxHost  = 253
	// defaultGroupLabel is kept for the default group, however others spell theirs.
	defaultGroupLabel = "default-group"
)

var (
	plainLabel = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	foreignRun = regexp.MustCompile(`[^a-zA-Z0-9]+`)
	// hostName is what Istio accepts: labels in either case, the last not a number.
	hostName   = regexp.MustCompile(`^(?:[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?\.)*[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?$`)
	numericEnd = regexp.MustCompile(`(^|\.)[0-9]+$`)
	labelWord  = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9._-]{0,61}[a-zA-Z0-9])?$`)
	labelScope = regexp.MustCompile(`^[a-z](?:[a-z0-9.-]*[a-z0-9])?$`)
)

// hostOf returns a service's host name, which depends on no other service.
func hostOf(key catalog.ServiceKey, suffix string) string {
	group := dnsLabel(key.Group)
	switch key.Group {
	case catalog.DefaultGroup:
		group = defaultGroupLabel
	case defaultGroupLabel:
		group = hashedLabel(key.Group)
	}
	return strings.Join([]string{dnsLabel(key.Name), group, dnsLabel(key.Namespace), suffix}, ".")
}

// dnsLabel keeps a name that is a lower-case DNS label without "--".
func dnsLabel(name string) string {
	if len(name) <= maxLabel && plainLabel.MatchString(name) {
		return name
	}
	return hashedLabel(name)
}

// hashedLabel has "--", as no kept name does. The padding keeps that from the
// third place, where it would mark an internationalised name.
func hashedLabel(name string) string {
	stem := strings.Trim(strings.ToLower(foreignRun.ReplaceAllString(name, "-")), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 45)], "-")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s%s--%x", strings.Repeat("x", max(0, 3-len(stem))), stem, sum[:8])
}

// nacosHostOf returns the host name that Nacos 2 serves, which may be invalid.
func nacosHostOf(key catalog.ServiceKey, suffix string) string {
	if key.Group == catalog.DefaultGroup {
		key.Group = "DEFAULT-GROUP"
	}
	return strings.Join([]string{key.Name, key.Group, key.Namespace, suffix}, ".")
}

// ValidHost reports whether DNS, Envoy and Istio all take name as a host name.
func ValidHost(name string) bool {
	return len(name) <= maxHost && hostName.MatchString(name) && !numericEnd.MatchString(name)
}

// Within reports whether a lower-case name is zone or lies below it.
func Within(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

func validLabelValue(value string) bool { return value == "" || labelWord.MatchString(value) }

// validLabel also refuses Istio's own keys, with which an instance could turn
// off mutual TLS for itself or hide from a revision.
func validLabel(key, value string) bool {
	scope, name, scoped := strings.Cut(key, "/")
	if !scoped {
		name = key
	} else if !labelScope.MatchString(scope) || !ValidHost(scope) || Within(scope, "istio.io") {
		return false
	}
	return key != "istio-locality" && labelWord.MatchString(name) && validLabelValue(value)
}
