package console

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

func (c *call) quotas() error {
	report, err := do(c, ops.ListQuotas, ops.None{})
	return c.page(err, "quotas", c.t("quota.title"), view{
		"Defaults": report.Defaults, "Quotas": pageOf(c, "page", report.Namespaces), "Resources": quota.Resources(),
	})
}

// A quotaField is one limit in the form. Its Value is blank while the default is in force.
type quotaField struct {
	Resource             quota.Resource
	Value, Default, Used string
}

func (c *call) quota() error {
	report, err := do(c, ops.ListQuotas, ops.None{})
	status := report.Of(cmp.Or(c.param("ns"), quota.All))
	var fields []quotaField
	for _, r := range quota.Resources() {
		field := quotaField{Resource: r, Default: r.Format(report.Defaults.Limits.Of(r)), Used: r.Format(status.Used.Of(r))}
		if own := status.Own.Of(r); own > 0 {
			field.Value = r.Format(own)
			if shown, _ := parseLimit(r, field.Value); shown != own { // Saving must not round it.
				field.Value = strconv.FormatInt(own, 10)
			}
		}
		fields = append(fields, field)
	}
	title := c.t("quota.of", status.Namespace)
	if status.Namespace == quota.All {
		title = c.t("quota.defaults")
	}
	return c.page(err, "quota", title, view{"All": status.Namespace == quota.All, "Fields": fields, "Basis": fingerprint(status.Own)})
}

// parseLimit reads what Resource.Format writes, and a blank as 0.
func parseLimit(r quota.Resource, text string) (limit int64, ok bool) {
	if text == "" {
		return 0, true
	}
	if r == quota.Bytes {
		size, err := humanize.ParseBytes(text)
		return int64(size), err == nil && size > 0 && size <= math.MaxInt64
	}
	limit, err := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 64)
	return limit, err == nil && limit > 0
}

func (c *call) saveQuota() error {
	limits := map[quota.Resource]int64{}
	for _, r := range quota.Resources() {
		limit, ok := parseLimit(r, c.param(string(r)))
		if !ok {
			return c.errorf(fault.Invalid, "quota.bad-limit", c.texts[c.lang].word("resource", r))
		}
		limits[r] = limit
	}
	in := ops.QuotaChange{Namespace: cmp.Or(c.param("ns"), quota.All), Replace: true, Body: quota.Amounts{
		Configs: limits[quota.Configs], Bytes: limits[quota.Bytes], Services: limits[quota.Services], Instances: limits[quota.Instances],
	}}
	report, err := do(c, ops.ListQuotas, ops.None{})
	if shown := c.r.PostFormValue("basis"); err == nil && shown != "" && shown != fingerprint(report.Of(in.Namespace).Own) {
		err = c.errorf(fault.Conflict, "quota.changed")
	}
	if err != nil {
		return err
	}
	return c.done(change(c, ops.SetQuota, in), "done.saved", c.link("/quotas"))
}

// quotaProblems words for the overview which namespaces are short of room.
func (c *call) quotaProblems(report quota.Report) (problems []string) {
	for _, s := range report.Namespaces {
		for _, r := range s.Tight() {
			problems = append(problems, c.t("quota.tight", s.Namespace, c.texts[c.lang].word("resource", r), r.Format(s.Used.Of(r)), r.Format(s.Limits.Of(r))))
		}
	}
	return head(problems, shownProblems)
}
