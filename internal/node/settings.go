package node

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// maxWrite is the most content that one entry of the replicated log holds.
const maxWrite = 32 << 20

// Settings are the flags of the serve command, tagged for kong. A secret is a
// field that kong ignores; the command reads it from the environment.
type Settings struct {
	Listen         string         `default:"127.0.0.1:8848" placeholder:"HOST:PORT" help:"Address for HTTP (default: ${default}). Use 0.0.0.0:8848 to serve other machines."`
	GRPCListen     string         `placeholder:"HOST:PORT" help:"Address for the SDKs' gRPC (default: the HTTP port plus 1000, where SDKs look)."`
	DataDir        string         `default:"rollcall-data" type:"path" placeholder:"DIR" help:"Directory for this node's data (default: ${default})."`
	ShedTime       time.Duration  `default:"5s" help:"Time over which a stopping node sends its clients to other nodes."`
	TrustedProxies []netip.Prefix `placeholder:"CIDR" help:"Networks of the proxies whose X-Forwarded-For is believed."`

	DataKey    string `kong:"-"`
	OldDataKey string `kong:"-"`

	AccessSettings   `group:"Access"`
	TLSSettings      `group:"Access"`
	SSOSettings      `group:"Single sign-on"`
	LimitSettings    `group:"Limits"`
	NacosSettings    `group:"Nacos API"`
	MeshSettings     `group:"Mesh"`
	ClusterSettings  `group:"Cluster"`
	BackupSettings   `group:"Backups"`
	TimelineSettings `group:"Timeline"`
	AuditSettings    `group:"Audit"`
}

// Secrets maps the name of each secret's environment variable to its field.
func (s *Settings) Secrets() map[string]*string {
	return map[string]*string{
		"ROLLCALL_ADMIN_PASSWORD":         &s.AdminPassword,
		"ROLLCALL_CLUSTER_SECRET":         &s.ClusterSecret,
		"ROLLCALL_OLD_CLUSTER_SECRET":     &s.OldClusterSecret,
		seal.KeyVariable:                  &s.DataKey,
		seal.OldKeyVariable:               &s.OldDataKey,
		"ROLLCALL_LDAP_BIND_PASSWORD":     &s.LDAPBindPassword,
		"ROLLCALL_OIDC_CLIENT_SECRET":     &s.OIDCClientSecret,
		"ROLLCALL_TIMELINE_WEBHOOK_TOKEN": &s.TimelineWebhookToken,
	}
}

// check refuses flags that cannot work, before anything is bound or written.
func (s *Settings) check() error {
	switch {
	case min(s.MaxConfigSize, s.MaxImportSize, s.MaxArchiveSize, s.MaxMetadataSize, s.MaxUploadMemory) < 1,
		min(s.MaxImportConfigs, s.MaxArchiveConfigs, s.MaxListeners, s.MaxBatchInstances, s.MaxSubscriptions, s.MaxConnections, s.MaxRequestRate) < 1,
		min(s.HeaderTimeout, s.BodyTimeout, s.IdleTimeout) <= 0:
		return errors.New("every --max-* limit and --*-timeout must be above zero")
	case s.MaxConfigSize > s.MaxImportSize || s.MaxImportSize > maxWrite:
		return fmt.Errorf("--max-config-size cannot be above --max-import-size, nor that above %d MiB", maxWrite>>20)
	case s.ConfigHistory < 0:
		return errors.New("--config-history cannot be negative")
	case s.TokenTTL < time.Second:
		return errors.New("--token-ttl must be 1s or more")
	case s.BackupDir != "" && (s.BackupEvery < time.Second || s.BackupKeep < 1):
		return errors.New("--backup-every must be 1s or more, and --backup-keep 1 or more")
	case s.BackupDir == "" && len(s.BackupRecipients) > 0:
		return errors.New("--backup-recipients is for scheduled backups, which need --backup-dir")
	case !regexp.MustCompile(`^(/[\w-][\w.-]*)*$`).MatchString(s.contextPath()) || s.contextPath() == "/api":
		return fmt.Errorf("--context-path must be a plain path such as /nacos, and not /api; got %q", s.ContextPath)
	}
	return nil
}

// AccessSettings say who may call.
type AccessSettings struct {
	Auth          string        `default:"auto" enum:"auto,on,observe,off" help:"auto: open while every listener is on loopback, else on. on: every call needs a login. observe: report what on would refuse. off: open to everyone."`
	TokenTTL      time.Duration `default:"5h" help:"Time for which a token works."`
	PublicMetrics bool          `help:"Serve /metrics without a login."`
	AdminPassword string        `kong:"-"`
}

// TLSSettings turn on TLS for clients. Nodes always use it among themselves.
type TLSSettings struct {
	TLSCert     string `placeholder:"FILE" help:"PEM certificate chain for HTTP and gRPC, which then accept only TLS. Reloaded when it changes."`
	TLSKey      string `placeholder:"FILE" help:"PEM key of --tls-cert."`
	TLSClientCA string `name:"tls-client-ca" placeholder:"FILE" help:"PEM authorities, one of which must have signed each client's certificate."`
}

// LimitSettings bound what clients can make a node spend. The defaults are far
// above what a large fleet brings, also if all of it shares one address.
type LimitSettings struct {
	MaxConfigSize     Size          `default:"10MiB" help:"Largest content of a config. SDKs receive no more than the default."`
	MaxImportSize     Size          `default:"32MiB" help:"Most content that is written in one step: a clone, a release, or an import that is all or nothing."`
	MaxImportConfigs  int           `default:"10000" help:"Most configs in one of those."`
	MaxArchiveSize    Size          `default:"256MiB" help:"Most content in an export, an import (once unpacked) or a restore from a backup, which may take several steps."`
	MaxArchiveConfigs int           `default:"200000" help:"Most configs in one of those."`
	ConfigHistory     time.Duration `default:"720h" help:"Keep a config's versions for this long after they were replaced, up to 1,000. The last 100 stay whatever their age. Likewise for deleted configs: up to 100,000, and the last 10,000."`
	MaxListeners      int           `default:"10000" help:"Most configs that one connection or long poll listens to."`
	MaxMetadataSize   Size          `default:"256KiB" help:"Largest metadata of an instance or a service."`
	MaxBatchInstances int           `default:"20000" help:"Most instances in one request."`
	MaxSubscriptions  int           `default:"100000" help:"Most subscriptions of one connection, and most services that it registers in."`
	MaxConnections    int           `default:"100000" help:"Most gRPC connections to this node, and likewise HTTP connections."`
	MaxRequestRate    int           `default:"500000" help:"Most requests a second from one address to this node."`
	MaxUploadMemory   Size          `default:"256MiB" help:"Most bytes that all large HTTP requests under way may have brought, and likewise all gRPC messages."`
	HeaderTimeout     time.Duration `default:"10s" help:"Time for an HTTP client to finish TLS, and to send a request's headers."`
	BodyTimeout       time.Duration `default:"1m" help:"Time for it to send the whole request."`
	IdleTimeout       time.Duration `default:"2m" help:"Time after which an unused HTTP connection is closed."`
}

func (s LimitSettings) configs() config.Limits {
	return config.Limits{
		ContentBytes: int(s.MaxConfigSize), BatchBytes: int(s.MaxImportSize), BatchConfigs: s.MaxImportConfigs, Listens: s.MaxListeners,
		HistoryAge:   s.ConfigHistory,
		ArchiveBytes: int(s.MaxArchiveSize), ArchiveConfigs: s.MaxArchiveConfigs,
	}
}

func (s LimitSettings) instances() naming.Limits {
	return naming.Limits{MetadataBytes: int(s.MaxMetadataSize), Batch: s.MaxBatchInstances, PerConnection: s.MaxSubscriptions}
}

// Size is a number of bytes, written like 4096, 64KiB or 10MiB.
type Size int

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt {
		return fmt.Errorf("%q is not a size such as 4096, 64KiB or 10MiB", text)
	}
	*s = Size(bytes)
	return nil
}

// NacosSettings adapt the Nacos API to the clients that a fleet already has.
type NacosSettings struct {
	ContextPath      string `default:"/nacos" placeholder:"PATH" help:"Prefix of the Nacos HTTP API (default: ${default}). Use / for none."`
	PublicServerList bool   `help:"Give the nodes' addresses to anyone at /nacos/serverlist, for SDKs that are set up with an endpoint."`
}

// contextPath returns the prefix as "/nacos", or "" for none.
func (s NacosSettings) contextPath() string {
	return strings.TrimSuffix("/"+strings.Trim(s.ContextPath, "/"), "/")
}

// MeshSettings show the registry to workloads that have no Nacos SDK.
type MeshSettings struct {
	XDSListen          string         `name:"xds-listen" placeholder:"HOST:PORT" help:"Address for xDS: Envoy, proxyless gRPC and istiod. Off unless given."`
	DNSListen          string         `name:"dns-listen" placeholder:"HOST:PORT" help:"Address for DNS, over UDP and TCP. Off unless given."`
	MeshNamespaces     []string       `placeholder:"NAMESPACE" help:"Namespaces that xDS and DNS show, without any login, or * for all. Required when auth is on."`
	MeshSuffix         string         `default:"nacos" help:"Domain of the services' host names."`
	MeshAliasSuffixes  []string       `placeholder:"DOMAIN" help:"Domains in which a service may take further host names."`
	MeshNacosHosts     bool           `help:"Also serve the host names and ports that Nacos 2 does."`
	MeshProxyListen    netip.AddrPort `default:"127.0.0.1:10000" placeholder:"IP:PORT" help:"Address on which each Envoy is told to listen (default: ${default})."`
	MeshIstioNamespace string         `default:"rollcall" help:"Istio namespace of the ServiceEntries."`
	XDSPlaintext       bool           `name:"xds-plaintext" help:"Serve xDS without TLS although --tls-cert is given."`
}

func (s MeshSettings) modelOptions() (model.Options, error) {
	var zones []string
	for _, zone := range append([]string{s.MeshSuffix}, s.MeshAliasSuffixes...) {
		zones = append(zones, strings.ToLower(strings.Trim(zone, ".")))
		if !model.ValidHost(zones[len(zones)-1]) {
			return model.Options{}, fmt.Errorf("--mesh-suffix and --mesh-alias-suffixes take domain names, not %q", zone)
		}
	}
	if name := s.MeshIstioNamespace; !model.ValidHost(name) || strings.Contains(name, ".") || name != strings.ToLower(name) {
		return model.Options{}, fmt.Errorf("--mesh-istio-namespace must be one lower-case DNS label, not %q", name)
	}
	all := len(s.MeshNamespaces) == 0 || slices.Contains(s.MeshNamespaces, "*")
	return model.Options{
		Suffix: zones[0], AliasSuffixes: zones[1:], NacosHosts: s.MeshNacosHosts,
		Exposes: func(namespace string) bool { return all || slices.Contains(s.MeshNamespaces, namespace) },
	}, nil
}

// ClusterSettings say how a node finds the others.
type ClusterSettings struct {
	Peers            []string `placeholder:"HOST:PORT" help:"HTTP address of every founding node, this one included. Needs ROLLCALL_CLUSTER_SECRET."`
	Advertise        string   `placeholder:"HOST:PORT" help:"This node's HTTP address as the others reach it (default: its entry in --peers)."`
	PeerListen       string   `placeholder:"HOST:PORT" help:"Address for other nodes (default: the HTTP port plus 1001)."`
	NonVoter         bool     `help:"Carry clients without voting."`
	StatefulSetPod   string   `name:"statefulset-pod" placeholder:"NAME" help:"This node's pod in a Kubernetes StatefulSet. The node leaves the cluster when it is stopped by a scale-down."`
	ClusterSecret    string   `kong:"-"`
	OldClusterSecret string   `kong:"-"`
}

// BackupSettings schedule backups.
type BackupSettings struct {
	BackupDir        string        `placeholder:"DIR" help:"Directory for scheduled backups, best on another disk. Off unless given."`
	BackupEvery      time.Duration `default:"1h" help:"Time between scheduled backups."`
	BackupKeep       int           `default:"48" help:"Number of scheduled backups that are kept."`
	BackupRecipients []string      `placeholder:"KEY" aliases:"backup-recipient" help:"Public age keys for which scheduled backups are encrypted, in place of the data key."`
}

// TimelineSettings say how much of the timeline is kept and where it is sent.
type TimelineSettings struct {
	TimelineSize         uint16 `default:"16" placeholder:"MIB" help:"MiB of events that this node keeps (default: ${default}). One MiB holds about 2,500."`
	TimelineWebhook      string `placeholder:"URL" help:"URL to which this node posts its events, with ROLLCALL_TIMELINE_WEBHOOK_TOKEN as bearer token."`
	TimelineWebhookToken string `kong:"-"`
}
