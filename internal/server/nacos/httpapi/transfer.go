package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func exportConfigs(layout archive.Layout) handler {
	return func(r *request) (any, error) {
		filter := config.Filter{
			Namespace: nacos.Namespace(r.tenant()), Group: r.text(r.renamed("group", "groupName")), DataID: r.text("dataId"),
			Wildcards: true, App: r.text("appName"), IDs: r.ids("ids"),
		}
		zip, err := do(r, ops.ArchiveConfigs, editor.Export{Filter: filter, Layout: layout})
		if err != nil {
			return nil, err
		}
		r.header.Set("Content-Disposition", "attachment;filename=nacos_config_export_"+time.Now().Format("20060102150405")+".zip")
		return reply{status: http.StatusOK, contentType: "application/octet-stream", body: zip}, nil
	}
}

func (r *request) transfer(namespace string) editor.Transfer {
	policy := config.Policy(strings.ToLower(cmp.Or(r.text("policy"), "ABORT")))
	return editor.Transfer{Namespace: nacos.Namespace(namespace), Policy: policy, User: r.text("src_user", "srcUser"), AsNacos: true}
}

func importConfigs(r *request) (any, error) {
	done, err := do(r, ops.ImportConfigs, ops.ConfigImport{Transfer: r.transfer(cmp.Or(r.text("namespace"), r.tenant())), RawBody: r.body})
	return r.transferred("import success", done, err)
}

func cloneConfigs(r *request) (any, error) {
	var items []struct {
		ID     looseNumber `json:"cfgId"`
		DataID string      `json:"dataId"`
		Group  string      `json:"group"`
		// The same in v3's spelling.
		ConfigID     looseNumber `json:"configId"`
		TargetDataID string      `json:"targetDataId"`
		TargetGroup  string      `json:"targetGroupName"`
	}
	if err := wire.Unmarshal(r.body, &items); err != nil {
		r.fail(fault.Errorf(fault.Invalid, "the body must be a JSON list of the configs to clone: %.256s", err))
		return nil, r.err
	}
	clone := ops.ConfigClone{Transfer: r.transfer(r.tenant())}
	for _, i := range items {
		clone.Items = append(clone.Items, editor.CloneItem{
			ID: uint64(cmp.Or(i.ID, i.ConfigID)), Group: cmp.Or(i.Group, i.TargetGroup), DataID: cmp.Or(i.DataID, i.TargetDataID),
		})
	}
	done, err := do(r, ops.CloneConfigs, clone)
	return r.transferred("Clone Completed Successfully", done, err)
}

// transferFailures are those that Nacos reports with status 200 and a code.
var transferFailures = []struct {
	err         error
	code, code3 int
	v1, v3      string
}{
	{config.ErrNoNamespace, 100001, 22001, "目标 namespace 不存在", "namespace not exist"},
	{archive.ErrMetadata, 100002, 0, "导入的元数据非法", "Imported metadata is invalid"},
	{archive.ErrUnreadable, 100004, 0, "解析数据失败", "Failed to parse data"},
	{archive.ErrEmpty, 100005, 0, "导入的文件数据为空", "Imported file data is empty"},
	{config.ErrNothingSelected, 100006, 0, "没有选择任何配置", "No configuration selected"},
}

// transferred words the outcome of an import or a clone.
func (r *request) transferred(success string, done editor.Transferred, err error) (any, error) {
	for _, f := range transferFailures {
		if !errors.Is(err, f.err) {
			continue
		}
		r.giveReason(err.Error())
		answer := result{Code: f.code, Message: &f.v1, Data: object{"succCount": 0}}
		if r.dialect == v3 {
			answer.Code, answer.Message = cmp.Or(f.code3, f.code), &f.v3
		}
		if errors.Is(err, archive.ErrMetadata) {
			answer.Data = object{"succCount": 0, "reason": err.Error()}
		}
		return bare(answer), nil
	}
	name := func(key config.Key) object { return object{"dataId": key.DataID, "group": key.Group} }
	outcome := object{"succCount": len(done.Written), "skipCount": len(done.Skipped)}
	if len(done.Skipped) > 0 {
		outcome["skipData"] = nacos.Each(done.Skipped, name)
	}
	if len(done.Conflicts) > 0 {
		outcome["failData"] = nacos.Each(done.Conflicts, name)
	}
	if len(done.Ignored) > 0 {
		outcome["unrecognizedCount"] = len(done.Ignored)
		outcome["unrecognizedData"] = r.unrecognized(done.Ignored)
	}
	if len(done.Lost) > 0 {
		outcome["lostData"] = nacos.Each(done.Lost, func(i archive.Ignored) object { return object{"itemName": i.Name, "reason": i.Reason.Text} })
	}
	return r.rest(success, outcome), err
}

// unrecognized lists ignored entries as Nacos does: the missing ones first, and
// with its words for the cause before the name.
func (r *request) unrecognized(ignored []archive.Ignored) []object {
	prefixes := map[string]string{archive.Missing: "未在文件中找到: ", archive.Unlisted: "未在元数据中找到: "}
	if r.dialect == v3 {
		prefixes = map[string]string{archive.Missing: "Item not found in file: ", archive.Unlisted: "Item not found in metadata: "}
	}
	var missing, others []object
	for _, i := range ignored {
		item := object{"itemName": prefixes[i.Reason.Code] + i.Name, "reason": i.Reason.Text}
		if i.Reason.Code == archive.Missing {
			missing = append(missing, item)
		} else {
			others = append(others, item)
		}
	}
	return append(missing, others...)
}
