package console

import (
	"errors"
	"net/http"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func (c *call) auditFilter() ops.AuditFilter {
	f := ops.AuditFilter{
		User: c.param("who"), Address: c.param("address"), Since: c.param("since"), Until: c.param("until"),
		Namespace: c.param("ns"), Group: c.param("group"), DataID: c.param("dataId"), Service: c.param("service"),
	}
	if stream := c.param("stream"); stream != "" {
		f.Streams = []audit.Stream{audit.Stream(stream)}
	}
	return f
}

// recordKind names a kind of record, most of which are also kinds of event.
func (t texts) recordKind(kind timeline.Kind) string {
	if name := t.word("record", kind); name != string(kind) {
		return name
	}
	return t.word("kind", kind)
}

func (c *call) auditLog() error {
	page, err := do(c, ops.SearchAudit, ops.AuditQuery{AuditFilter: c.auditFilter(), Limit: pageSize, Page: c.param("page")})
	if err != nil {
		return err
	}
	return c.page(nil, "audit", c.t("nav.audit"), view{"Page": page, "Streams": audit.Streams})
}

func (c *call) exportAudit() error {
	file, err := do(c, ops.ExportAudit, ops.AuditExport{AuditFilter: c.auditFilter()})
	if err != nil {
		return err
	}
	c.download(file.Name, nil)
	if err := file.Write(c.w); err != nil {
		panic(http.ErrAbortHandler) // The browser must not take half an export for a whole one.
	}
	return nil
}

// auditIntegrity shows the streams and the head, and verifies the log if that was asked for.
func (c *call) auditIntegrity() error {
	status, err := do(c, ops.AuditStatus, ops.None{})
	var verdict, broken string
	if err == nil && c.checked("verify") {
		var verified audit.Verified
		verified, err = do(c, ops.VerifyAudit, ops.AuditCheck{Head: c.param("head")})
		switch {
		case errors.Is(err, audit.ErrBroken):
			broken, err = c.say(fault.From(err)), nil
		case verified.Anchored:
			verdict = c.t("audit.anchored", verified.Records)
		default:
			verdict = c.t("audit.unbroken", verified.Records)
		}
	}
	type row struct {
		audit.Extent
		Records, Removed, Bytes, Limit int
	}
	var rows []row
	for _, s := range status.Streams {
		rows = append(rows, row{s, int(s.Records), int(s.Removed), int(max(s.Bytes, 0)), int(s.Limit)})
	}
	return c.page(err, "audit-integrity", c.t("audit.integrity"), view{
		"Streams": rows, "Head": status.Head, "Days": int(status.Keep.Hours() / 24), "Size": int(status.Size), "Verdict": verdict, "Broken": broken,
	})
}
