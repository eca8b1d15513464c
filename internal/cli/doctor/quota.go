package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

// checkQuota finds fault only with the application's namespace, and names the others that are short of room.
func (v *visit) checkQuota(ctx context.Context) {
	report, err := ask(ctx, v, ops.ListQuotas, ops.None{})
	if statusOf(err) == http.StatusNotFound {
		v.note(Quota, Skipped, "this version of the server has no quotas")
		return
	} else if err != nil {
		v.note(Quota, Fault, "cannot ask: %v", err)
		return
	}
	var tight []string
	for _, s := range report.Namespaces {
		for _, r := range s.Tight() {
			tight = append(tight, fmt.Sprintf("%q has %s of %s (%s)", s.Namespace, r.Format(s.Used.Of(r)), r.Format(s.Limits.Of(r)), r))
		}
	}
	own := report.Of(cmp.Or(v.options.Namespace, "public"))
	list := strings.Join(tight[:min(len(tight), 5)], ", ") + "; see `rollcall quota list`"
	switch {
	case slices.ContainsFunc(own.Tight(), own.Full):
		v.note(Quota, Fault, "the quota of %q is used up, so more is refused: %s", own.Namespace, list)
	case len(tight) > 0:
		v.note(Quota, Warning, "%q has room, but %s", own.Namespace, list)
	default:
		v.note(Quota, OK, "no namespace that this client is shown is near its quota")
	}
}
