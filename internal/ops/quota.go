package ops

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// ListQuotas shows the namespaces in which the caller has any right.
var ListQuotas = declare(Spec{
	Access: Filtered, Route: "GET /quotas", ID: "list-quotas", Summary: "List what each namespace holds and may hold",
}, func(c call, _ None) (quota.Report, error) {
	return c.Quotas.Report(c, auth.RightsOf(c.who).Concern), nil
})

// QuotaChange is the request of SetQuota.
type QuotaChange struct {
	Namespace string `query:"namespace" required:"true" doc:"Namespace id, or * for the defaults."`
	Replace   bool   `query:"replace" doc:"Give the limits that are 0 or absent back to the default. Otherwise they stay as they are."`
	Body      quota.Amounts
}

// SetQuota changes the limits of a namespace, or the defaults.
var SetQuota = declareChange(Spec{
	Access: Admin, Route: "PUT /quotas", ID: "set-quota", Summary: "Change the limits of a namespace",
	Description: "A limit may be below what the namespace holds. That removes nothing, and refuses more.",
}, func(c call, in QuotaChange) error {
	if err := config.ValidateName("namespace", in.Namespace); err != nil && in.Namespace != quota.All {
		return err
	}
	if in.Replace {
		return c.Quotas.Replace(c, in.Namespace, in.Body)
	}
	return c.Quotas.Set(c, in.Namespace, in.Body)
})
