package httpapi

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func listHistory(r *request) (any, error) {
	key, p := r.configKey(), r.paging(100)
	found, err := do(r, ops.ListConfigVersions, key)
	return newPage(p, len(found), nacos.Each(cut(p, found), func(v config.Version) object {
		row := r.historyRow(v)
		shown := slices.IndexFunc(found, func(other config.Version) bool { return other.ID == shownID(v) })
		if r.dialect != v3 && shown >= 0 {
			row["extInfo"] = extInfo(found[shown])
		}
		return row
	})), err
}

// shownID names the version whose content belongs to the row of v. See historyDetail.
func shownID(v config.Version) uint64 {
	if v.Op == config.Created {
		return v.ID
	}
	return v.Replaced
}

// extInfo holds what a tool needs, besides the content, to roll back to v.
func extInfo(v config.Version) string {
	return string(wire.MustMarshal(wire.ExtInfo{
		Type: v.Type, User: v.User, Description: v.Description, Use: v.Use, Effect: v.Effect, Schema: v.Schema, Tags: strings.Join(v.Tags, ","),
	}))
}

func getHistory(r *request) (any, error) {
	return r.historyDetail(r.configKey(), r.id("nid"))
}

// getPreviousHistory answers with the newest row of the config that has an id.
func getPreviousHistory(r *request) (any, error) {
	key, id := r.configKey(), r.id("id")
	found, err := do(r, ops.ListConfigVersions, key)
	if err != nil {
		return nil, err
	}
	n := slices.IndexFunc(found, func(v config.Version) bool { return v.ConfigID == id })
	if n < 0 {
		return r.noHistory()
	}
	return r.historyDetail(key, found[n].ID)
}

func (r *request) id(name string) uint64 {
	r.required(name)
	if ids := r.ids(name); len(ids) == 1 {
		return ids[0]
	}
	r.fail(fault.Errorf(fault.Invalid, "Param '%s' must be one id.", name))
	return 0
}

func (r *request) noHistory() (any, error) {
	switch r.dialect {
	case v1:
		return "", nil
	case v2:
		return nil, nil
	}
	return nil, config.ErrNoVersion
}

// historyRow describes a change without content. Its md5 is left out too, for
// it would be that of the content before the change.
func (r *request) historyRow(v config.Version) object {
	row := r.versionFields(v).with(object{
		"id": strconv.FormatUint(v.ID, 10), "md5": nil, "srcIp": v.IP, "srcUser": orNull(v.User), "publishType": "formal",
		"opType": map[config.Op]string{config.Created: "I", config.Updated: "U", config.Deleted: "D"}[v.Op],
	})
	if v.Gray != "" {
		row["publishType"] = "gray"
	}
	if r.dialect == v3 {
		return row.with(object{"type": nil, "createTime": v.Time.UnixMilli(), "modifyTime": v.Time.UnixMilli()})
	}
	return row.with(object{
		"lastId": -1, "content": nil, "encryptedDataKey": nil, "grayName": v.Gray, "extInfo": nil,
		"createdTime": javaTime(v.Time), "lastModifiedTime": javaTime(v.Time),
	})
}

// historyDetail keeps Nacos's meaning, on which tools that roll back rely: the
// row of an update or a deletion holds the content from before it.
func (r *request) historyDetail(key config.Key, nid uint64) (any, error) {
	revision, err := do(r, ops.GetConfigVersion, ops.ConfigVersion{Key: key, ID: nid})
	if errors.Is(err, config.ErrNoVersion) {
		return r.noHistory()
	} else if err != nil {
		return nil, saying(err, config.ErrOtherHistory, "Please check dataId, group or namespaceId.")
	}
	shown := &revision.Document
	if revision.Op != config.Created {
		shown = revision.Before
		if shown == nil {
			return r.noHistory()
		}
	}
	return r.historyRow(revision.Version).with(object{
		"content": shown.Content, "md5": shown.MD5, "encryptedDataKey": shown.AsStored().EncryptedDataKey,
		"grayName": revision.Gray, "extInfo": extInfo(shown.Version),
	}), nil
}
