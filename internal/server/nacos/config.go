package nacos

import (
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// TagHeader carries the tag of a client that is to get tagged versions.
const TagHeader = "Vipserver-Tag"

// Namespace returns the namespace that a config client means by tenant. Clients
// before 3.0 leave the default one blank, and Nacos takes "null" for blank.
func Namespace(tenant string) string {
	if tenant == "" || tenant == "null" {
		return config.DefaultNamespace
	}
	return tenant
}

// ConfigKey returns the key that a client means.
func ConfigKey(c wire.Config) config.Key {
	return config.Key{Namespace: Namespace(c.Tenant), Group: c.Group, DataID: c.DataID}
}

// Watch returns the watch that a client asks for. It keeps the client's spelling
// of the tenant, since SDKs look a changed key up literally.
func Watch(c wire.ConfigListenContext) listen.Watch {
	return listen.Watch{Key: ConfigKey(c.Config), MD5: c.MD5, Spelling: c.Tenant}
}

// QueryResponse returns how a config is handed to an SDK, whose plug-in decrypts it.
func QueryResponse(doc config.Document) wire.ConfigQueryResponse {
	doc = doc.AsStored()
	return wire.ConfigQueryResponse{
		Response: wire.OK(), Content: doc.Content, MD5: doc.MD5, ContentType: doc.Type,
		EncryptedDataKey: DataKey(doc), LastModified: doc.Time.UnixMilli(), Beta: doc.Gray == config.Beta,
	}
}

// DataKey returns a version's encrypted data key. Where there is none, Nacos
// has an empty one for the main version and nil for a gray one.
func DataKey(doc config.Document) *string {
	doc = doc.AsStored()
	if doc.EncryptedDataKey == "" && doc.Gray != "" {
		return nil
	}
	return new(doc.EncryptedDataKey)
}

// Meta collects what is published beside the content. The names are the same in
// HTTP parameters and in gRPC's additionMap, but for one that v2 spells anew.
func Meta(fields map[string]string) config.Meta {
	field := func(name string) string { return strings.TrimSpace(fields[name]) }
	return config.Meta{
		Type: field("type"), App: field("appName"), Description: fields["desc"],
		Tags: append(wire.SplitList(field("config_tags")), wire.SplitList(field("configTags"))...),
		Use:  field("use"), Effect: field("effect"), Schema: fields["schema"], EncryptedDataKey: fields["encryptedDataKey"],
	}
}
