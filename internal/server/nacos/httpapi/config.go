package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// tenant returns the namespace of a config request, as the client spelt it.
func (r *request) tenant() string {
	if r.dialect.enveloped() {
		return r.text("namespaceId")
	}
	return r.text("tenant")
}

// spell names a namespace in an answer: before v3 the default one is blank,
// unless the client called it otherwise.
func (r *request) spell(namespace string) string {
	if namespace == config.DefaultNamespace && r.dialect != v3 && r.tenant() != namespace {
		return ""
	}
	return namespace
}

func (r *request) configKey() config.Key {
	return nacos.ConfigKey(wire.Config{DataID: r.keyPart("dataId"), Group: r.keyPart(r.renamed("group", "groupName")), Tenant: r.tenant()})
}

// keyPart is required, except that Nacos's older handlers tell a blank value from none.
func (r *request) keyPart(name string) string {
	if r.has(name) && r.text(name) == "" && (r.dialect == v1 || r.dialect == v2 && r.Method != http.MethodPost) {
		r.fail(nacos.BlankError(name))
	}
	return r.required(name)
}

// ids reads a list of config ids.
func (r *request) ids(name string) []uint64 {
	return nacos.Each(r.list(name), func(text string) uint64 {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			r.fail(fault.Errorf(fault.Invalid, "Param '%s' must hold ids, not %.64q.", name, text))
		}
		return id
	})
}

// fetch reads a config as an application does.
func (r *request) fetch() (config.Document, error) {
	key, named := r.configKey(), r.text("tag")
	served, err := do(r, ops.FetchConfig, ops.ConfigFetch{Key: key, Tag: cmp.Or(named, r.Header.Get(nacos.TagHeader)), OnlyTag: named != ""})
	if err != nil {
		return config.Document{}, err
	}
	return served.Document, nil
}

func getConfig(r *request) (any, error) {
	doc, err := r.fetch()
	if err != nil {
		return nil, err
	}
	// The names are spelt as Nacos spells them, for clients that look them up literally.
	h := r.header
	h["Content-MD5"] = []string{doc.MD5}
	h["Config-Type"] = []string{doc.Type}
	h["Last-Modified"] = []string{doc.Time.UTC().Format(http.TimeFormat)}
	forbidCaching(h)
	if key := nacos.DataKey(doc); key != nil {
		h["Encrypted-Data-Key"] = []string{*key}
	}
	if doc.Gray == config.Beta {
		h["isBeta"] = []string{"true"}
	}
	return doc.Content, nil
}

func forbidCaching(h http.Header) {
	h["Pragma"] = []string{"no-cache"}
	h["Cache-Control"] = []string{"no-cache,no-store"}
	h["Expires"] = []string{"Thu, 01 Jan 1970 00:00:00 GMT"}
}

func getClientConfig(r *request) (any, error) {
	doc, err := r.fetch()
	if errors.Is(err, config.ErrNotFound) {
		return bare(result{Code: 20004, Message: new("resource not found")}), nil
	}
	response := nacos.QueryResponse(doc)
	return struct {
		wire.ConfigQueryResponse
		Message   any     `json:"message"`
		RequestID any     `json:"requestId"`
		Tag       any     `json:"tag"`
		DataKey   *string `json:"encryptedDataKey"`
	}{ConfigQueryResponse: response, DataKey: response.EncryptedDataKey, Tag: orNull(r.text("tag"))}, err
}

func publishConfig(r *request) (any, error) {
	publish := ops.Publication{
		Key: r.configKey(), Content: r.present("content"), Meta: nacos.Meta(r.params),
		IfMD5: r.Header.Get("casMd5"), BetaIPs: wire.SplitList(r.Header.Get("betaIps")),
		Tag: r.text("tag"), User: r.text("src_user", "srcUser"),
	}
	_, err := do(r, ops.PublishConfig, publish)
	if r.dialect.enveloped() && errors.Is(err, config.ErrBlank) {
		return nil, missingError{"content"}
	}
	return true, saying(err, config.ErrBlank, "content is blank : %.16s", publish.Content)
}

func deleteConfig(r *request) (any, error) {
	return true, change(r, ops.RemoveConfig, ops.ConfigDeletion{ConfigName: ops.NameConfig(r.configKey()), Tag: r.text("tag")})
}

func stopBeta(r *request) (any, error) {
	return r.rest("stop beta ok", true), change(r, ops.RemoveConfig, ops.ConfigDeletion{ConfigName: ops.NameConfig(r.configKey()), Beta: true})
}

func deleteConfigsByID(r *request) (any, error) {
	r.required("ids")
	ids := r.ids("ids")
	return r.rest("", true), change(r, ops.DeleteConfigsByID, ids)
}

func (r *request) show(gray string) (config.Entry, error) {
	return do(r, ops.ShowConfig, ops.ConfigGray{Key: r.configKey(), Gray: gray})
}

func showConfig(r *request) (any, error) {
	entry, err := r.show("")
	if errors.Is(err, config.ErrNotFound) && r.dialect == v1 {
		return "", nil
	} else if err != nil {
		return nil, saying(err, config.ErrNotFound, "Config not exist, please publish Config first.")
	}
	return r.configDetail(entry), nil
}

// showConfigNotes answers with what was published beside the content.
func showConfigNotes(r *request) (any, error) {
	entry, err := r.show("")
	if errors.Is(err, config.ErrNotFound) {
		return r.rest("", nil), nil
	} else if err != nil {
		return nil, err
	}
	notes := r.configDetail(entry)
	for _, name := range []string{"id", "dataId", "group", "tenant", "appName", "content", "md5", "encryptedDataKey"} {
		delete(notes, name)
	}
	return r.rest("", notes), nil
}

func showBeta(r *request) (any, error) {
	entry, err := r.show(config.Beta)
	if errors.Is(err, config.ErrNotFound) && r.dialect == v1 {
		return r.rest("query beta ok", nil), nil
	} else if err != nil {
		return nil, saying(err, config.ErrNotFound, "Config is not in beta.")
	}
	ips := strings.Join(entry.Config.Gray(config.Beta).Rule.IPs, ",")
	if r.dialect == v1 {
		return r.rest("query beta ok", r.configItem(entry).with(object{"betaIps": ips})), nil
	}
	rule := wire.MustMarshal(object{"type": "beta", "version": "1.0.0", "expr": ips, "priority": 1<<31 - 1})
	return r.configDetail(entry).with(object{"grayName": config.Beta, "grayRule": string(rule)}), nil
}

func searchConfigs(r *request) (any, error) {
	p, filter := r.paging(100), config.Filter{
		Namespace: nacos.Namespace(r.tenant()), Group: r.text(r.renamed("group", "groupName")), DataID: r.text("dataId"),
		Wildcards: r.text("search") != "accurate", App: r.text("appName"),
		Types: r.list("types", "type"), Tags: r.list("config_tags", "configTags"),
	}
	found, err := do(r, ops.SearchConfigs, config.Query{
		Filter: filter, Content: r.text("config_detail", "configDetail"), Offset: p.offset(), Limit: p.size, WithContent: r.dialect != v3,
	})
	return newPage(p, found.Total, nacos.Each(found.Items, r.configItem)), err
}

// searchConfigDetails is the one v2 endpoint that speaks v1.
func searchConfigDetails(r *request) (any, error) {
	r.dialect = v1
	return searchConfigs(r)
}

func listNamespaceConfigs(r *request) (any, error) {
	found, err := do(r, ops.SearchConfigs, config.Query{Filter: config.Filter{Namespace: nacos.Namespace(r.tenant())}})
	return streamedList(r.dialect, func(yield func(object) bool) {
		for e := range timeslice.Values(found.Items, timeslice.Size/8) {
			item := r.configItem(e)
			if r.dialect != v3 {
				item["lastModified"] = e.Time.UnixMilli()
			}
			if !yield(item) {
				return
			}
		}
	}), err
}

// versionFields are what every description of a config or a version has.
func (r *request) versionFields(v config.Version) object {
	return object{
		r.renamed("tenant", "namespaceId"): r.spell(v.Namespace), r.renamed("group", "groupName"): v.Group,
		"dataId": v.DataID, "md5": orNull(v.MD5), "appName": v.App,
	}
}

func (r *request) configItem(e config.Entry) object {
	item := r.versionFields(e.Version).with(object{"id": strconv.FormatUint(e.Config.ID, 10), "type": e.Type})
	if r.dialect == v3 {
		return item.with(configTimes(e))
	}
	return item.with(object{"content": orNull(e.Content), "encryptedDataKey": e.AsStored().EncryptedDataKey})
}

func configTimes(e config.Entry) object {
	return object{"createTime": e.Config.Created.UnixMilli(), "modifyTime": e.Time.UnixMilli()}
}

// configDetail names the last writer as the creator, as Nacos does.
func (r *request) configDetail(e config.Entry) object {
	detail := r.configItem(e).with(configTimes(e)).with(object{
		"content": e.Content, "encryptedDataKey": e.AsStored().EncryptedDataKey, "desc": orNull(e.Description),
		"createUser": orNull(e.User), "createIp": e.IP, "configTags": orNull(strings.Join(e.Tags, ",")),
	})
	if r.dialect == v3 {
		return detail
	}
	return detail.with(object{"use": orNull(e.Use), "effect": orNull(e.Effect), "schema": orNull(e.Schema)})
}
