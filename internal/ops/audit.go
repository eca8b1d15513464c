package ops

import (
	"cmp"
	"io"
	"time"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	usualAuditPage, maxAuditPage = 100, 10_000
	// auditWait allows for reading the whole log.
	auditWait = 5 * time.Minute
)

// AuditFilter selects records. No variable of the environment sets it, which would leave records out unseen.
type AuditFilter struct {
	User      string          `query:"user" env:"-" placeholder:"NAME" doc:"Only what this user did."`
	Address   string          `query:"address" env:"-" placeholder:"IP" doc:"Only calls from this address."`
	Since     string          `query:"since" env:"-" placeholder:"WHEN" doc:"Only from then on: an age such as 90d, a date in UTC such as 2026-03-01, or a time such as 2026-03-01T09:00:00+08:00."`
	Until     string          `query:"until" env:"-" placeholder:"WHEN" doc:"Only before then."`
	Namespace string          `query:"namespace" env:"-" short:"n" placeholder:"NAME" doc:"Only in this namespace."`
	Group     string          `query:"group" env:"-" short:"g" placeholder:"NAME" doc:"Only in this group."`
	DataID    string          `query:"dataId" env:"-" placeholder:"NAME" doc:"Only about this config."`
	Service   string          `query:"service" env:"-" placeholder:"NAME" doc:"Only about this service."`
	Streams   []audit.Stream  `query:"stream" env:"-" name:"stream" doc:"Only these of admin, configs, services, logins, failures, exports and reads."`
	Kinds     []timeline.Kind `query:"kind" env:"-" name:"kind" doc:"Only these kinds, such as config-deleted,denied."`
}

// Waits implements Waiter.
func (AuditFilter) Waits() time.Duration { return auditWait }

func (q AuditFilter) filter() (audit.Filter, error) {
	since, badSince := parseWhen(q.Since)
	until, badUntil := parseWhen(q.Until)
	f := audit.Filter{
		Streams: q.Streams, Kinds: q.Kinds, User: q.User, Address: q.Address, Since: since, Until: until,
		Namespace: q.Namespace, Group: q.Group, DataID: q.DataID, Service: q.Service,
	}
	return f, cmp.Or(badSince, badUntil, f.Check())
}

func parseWhen(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := clock.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fault.New(fault.Invalid, "audit.bad-time", text)
}

// AuditQuery asks for a page of the audit log.
type AuditQuery struct {
	AuditFilter
	Limit int    `query:"limit" doc:"100 unless given, and 10,000 at most."`
	Page  string `query:"page" doc:"The next of the page before."`
}

// AuditPage is a page of the audit log.
type AuditPage struct {
	audit.Page
	OutOfTouch bool `json:"outOfTouch,omitempty" doc:"The node cannot tell whether there are newer records."`
}

// SearchAudit returns a page of the records that match.
var SearchAudit = declare(Spec{
	Access: Admin, Route: "GET /audit", ID: "search-audit", Summary: "Search the audit log, newest first",
	Description: "Works without a quorum.",
}, func(c call, in AuditQuery) (AuditPage, error) {
	filter, err := in.filter()
	if err != nil {
		return AuditPage{}, err
	}
	if in.Limit < 0 || in.Limit > maxAuditPage {
		return AuditPage{}, fault.New(fault.Invalid, "audit.bad-limit", maxAuditPage)
	}
	inTouch, err := c.Audit.Sync(c)
	if err != nil {
		return AuditPage{}, err
	}
	page, err := c.Audit.Search(c, filter, in.Page, cmp.Or(in.Limit, usualAuditPage))
	return AuditPage{page, !inTouch}, err
})

// AuditExport is the request of ExportAudit.
type AuditExport struct {
	AuditFilter
	AllowStale bool `query:"allowStale" doc:"Export the node's copy even if it is out of touch with the leader."`
}

// ExportAudit hands out all records that match.
var ExportAudit = declare(Spec{
	Access: Admin, Route: "GET /audit/export", ID: "export-audit", Summary: "Export the audit log as JSON lines, oldest first",
}, func(c call, in AuditExport) (File, error) {
	filter, err := in.filter()
	if err != nil {
		return File{}, err
	}
	inTouch, err := c.Audit.Sync(c)
	if err != nil {
		return File{}, err
	}
	if !inTouch && !in.AllowStale {
		return File{}, config.ErrOutOfTouch.With("audit.out-of-touch")
	}
	c.note(audit.Exports, audit.Export, "audit", config.Key{}, message.Detail{})
	return File{Name: "audit.jsonl", Type: "application/jsonl", Write: func(w io.Writer) error { return c.Audit.Export(c, filter, w) }}, nil
})

// AuditStatus says what the audit log holds, and gives its head.
var AuditStatus = declare(Spec{
	Access: Admin, Route: "GET /audit/status", ID: "audit-status", Summary: "Show how much the audit log holds, and its head",
}, func(c call, _ None) (audit.Status, error) {
	if _, err := c.Audit.Sync(c); err != nil {
		return audit.Status{}, err
	}
	return c.Audit.Status()
})

// AuditCheck is the request of VerifyAudit.
type AuditCheck struct {
	Head string `query:"head" placeholder:"HEAD" doc:"A head that was kept elsewhere, which the records must lead to."`
}

// Waits implements Waiter.
func (AuditCheck) Waits() time.Duration { return auditWait }

// VerifyAudit checks the hash chains of the node's copy.
var VerifyAudit = declare(Spec{
	Access: Admin, Route: "GET /audit/verify", ID: "verify-audit", Summary: "Check the hash chains of this node's copy of the audit log",
	Description: "The answer is 409 if a record was altered or removed, or if the log does not lead to `head`.",
}, func(c call, in AuditCheck) (audit.Verified, error) {
	head, err := audit.ParseHead(in.Head)
	if err == nil {
		_, err = c.Audit.Sync(c)
	}
	if err != nil {
		return audit.Verified{}, err
	}
	return c.Audit.Verify(c, head)
})
