package node

import (
	"net/netip"
	"time"
)

// Settings are the flags of the serve command, tagged for kong. A secret is a
// field that kong ignores; the command reads it from the environment.
type Settings struct {
	Listen         string         `default:"127.0.0.1:8848" placeholder:"HOST:PORT" help:"Address for HTTP (default: ${default}). Use 0.0.0.0:8848 to serve other machines."`
	GRPCListen     string         `placeholder:"HOST:PORT" help:"Address for the SDKs' gRPC (default: the HTTP port plus 1000, where SDKs look)."`
	DataDir        string         `default:"rollcall-data" type:"path" placeholder:"DIR" help:"Directory for this node's data (default: ${default})."`
	ShedTime       time.Duration  `default:"5s" help:"Time over which a stopping node sends its clients to other nodes."`
	TrustedProxies []netip.Prefix `placeholder:"CIDR" help:"Networks of the proxies whose X-Forwarded-For is believed."`

	AccessSettings   `group:"Access"`
	TLSSettings      `group:"Access"`
	LimitSettings    `group:"Limits"`
	NacosSettings    `group:"Nacos API"`
	MeshSettings     `group:"Mesh"`
	ClusterSettings  `group:"Cluster"`
	BackupSettings   `group:"Backups"`
	TimelineSettings `group:"Timeline"`
}

// Secrets maps the name of each secret's environment variable to its field.
func (s *Settings) Secrets() map[string]*string {
	return map[string]*string{
		"ROLLCALL_ADMIN_PASSWORD":         &s.AdminPassword,
		"ROLLCALL_CLUSTER_SECRET":         &s.ClusterSecret,
		"ROLLCALL_TIMELINE_WEBHOOK_TOKEN": &s.TimelineWebhookToken,
	}
}
