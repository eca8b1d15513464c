package console

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// glassShownFor is how long the overview tells that the glass was broken.
const glassShownFor = 24 * time.Hour

func (s *Server) addApprovalRoutes() {
	s.handle("GET /changes", ops.Filtered, (*call).changes)
	s.handle("GET /change", ops.Filtered, (*call).changeRequest)
	s.handle("POST /change/approve", ops.Write, func(c *call) error {
		return c.apply(ops.ChangeApproval{ChangeDecision: c.decision()})
	})
	s.handle("POST /change/force", ops.Write, func(c *call) error {
		// A blank reason must be refused as such, and not pass for an approval.
		return c.apply(ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: c.changeID()}, BreakGlass: cmp.Or(c.param("reason"), " ")})
	})
	s.handle("POST /change/reject", ops.Write, func(c *call) error {
		return c.decided(change(c, ops.RejectChange, c.decision()), "done.change-closed")
	})
	s.handle("GET /namespace/protection", ops.Admin, (*call).protection)
	s.handle("POST /namespace/protection", ops.Admin, (*call).protect)
	s.handle("POST /namespace/unprotect", ops.Admin, func(c *call) error {
		return c.backToProtection(change(c, ops.UnprotectNamespace, ops.ProtectionLifting{ID: c.param("ns"), Reason: c.param("reason")}))
	})
}

func (c *call) changeID() ops.ChangeID { return ops.ChangeID{ID: uint64(c.number("change"))} }

func (c *call) decision() ops.ChangeDecision {
	return ops.ChangeDecision{ChangeID: c.changeID(), Message: c.param("comment")}
}

func (c *call) apply(in ops.ChangeApproval) error {
	done, err := do(c, ops.ApproveChange, in)
	if len(done.Unwiped) > 0 {
		return c.decided(err, "done.purge-pending")
	}
	return c.decided(err, "done.change-applied")
}

func (c *call) decided(err error, message string) error {
	return c.done(err, message, c.link("/change", "change", c.changeID().ID))
}

// orRequested leads to the request that a change was stored as. Any other error is returned.
func (c *call) orRequested(err error) error {
	if awaiting, stored := errors.AsType[config.AwaitingError](err); stored {
		return c.done(nil, "done.change-requested", c.link("/change", "change", awaiting.ID))
	}
	return err
}

func (c *call) changes() error {
	all, err := do(c, ops.ListChanges, approval.Filter{Namespace: c.param("ns"), All: true})
	var pending, closed []config.ChangeRequest
	for _, r := range all {
		if r.State == config.ChangePending {
			pending = append(pending, r)
		} else {
			closed = append(closed, r)
		}
	}
	return c.pageWithNamespaces(err, "changes", c.t("nav.changes"), view{"Pending": pageOf(c, "page", pending), "Closed": pageOf(c, "closed", closed)})
}

func (c *call) changeRequest() error {
	r, err := do(c, ops.ShowChange, ops.ChangeQuery{ChangeID: c.changeID(), ShowSecrets: c.checked("showSecrets")})
	may := map[string]bool{}
	for _, to := range r.May {
		may[string(to)] = true
	}
	return c.page(err, "change", c.t("change.title", r.ID), view{"Change": r, "Plan": c.layOut(r.Plan), "Can": may})
}

// changesOf returns the pending requests that name a config. A page that cannot name them is still of use.
func (c *call) changesOf(key config.Key) []config.ChangeRequest {
	pending, _ := do(c, ops.ListChanges, approval.Filter{Namespace: key.Namespace})
	return slices.DeleteFunc(pending, func(r config.ChangeRequest) bool { return !slices.Contains(r.Configs, key) })
}

func (c *call) brokenGlass() (timeline.Page, error) {
	return c.events(ops.TimelineQuery{Kinds: []timeline.Kind{timeline.GlassBroken}, Since: ops.Duration{Duration: glassShownFor}, Limit: shownAtMost})
}

func (c *call) protection() error {
	info, err := do(c, ops.GetNamespace, c.param("ns"))
	return c.page(err, "namespace-protection-page", c.t("protection.title", info.Name), view{"Namespace": info})
}

func (c *call) protect() error {
	in := ops.NamespaceProtection{ID: c.param("ns"), Unexempt: c.r.PostForm["unexempt"], Reason: c.param("reason")}
	if c.checked("key") || c.checked("groups") {
		groups := splitList(c.param("groups"))
		if len(groups) == 0 {
			groups = []string{""} // The refusal says what is missing.
		}
		for _, group := range groups {
			in.Exempt = append(in.Exempt, config.Exemption{Key: c.param("key"), Group: group}.String())
		}
	}
	return c.backToProtection(change(c, ops.ProtectNamespace, in))
}

func (c *call) backToProtection(err error) error {
	return c.done(err, "done.saved", c.link("/namespace/protection", "ns", c.param("ns")))
}
