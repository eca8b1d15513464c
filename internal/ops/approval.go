package ops

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
)

// NamespaceProtection protects a namespace, or changes the exemptions of one that is.
type NamespaceProtection struct {
	ID       string   `query:"id" required:"true" arg:"" name:"namespace" doc:"The namespace's id."`
	Exempt   []string `query:"exempt" placeholder:"KEY=GROUP" doc:"Let this API key change the configs of this group, in which * is any text, without approval."`
	Unexempt []string `query:"unexempt" placeholder:"KEY=GROUP" doc:"End this exemption."`
	Reason   string   `query:"reason" doc:"Why. It is needed to add an exemption to a namespace that is protected already."`
}

// ProtectNamespace makes every change of a namespace's configs wait for approval.
var ProtectNamespace = declare(Spec{
	Access: Admin, Route: "PUT /namespaces/protection", ID: "protect-namespace", Summary: "Make changes of a namespace's configs need approval",
	Description: "Exemptions that are not named stay as they are. Adding one later is recorded and announced as breaking the glass.",
}, func(c call, in NamespaceProtection) (config.Protection, error) {
	exempt, err := exemptions(in.Exempt)
	if err != nil {
		return config.Protection{}, err
	}
	unexempt, err := exemptions(in.Unexempt)
	if err != nil {
		return config.Protection{}, err
	}
	return c.Approvals.Protect(c, c.who, config.ProtectionChange{Namespace: in.ID, Exempt: exempt, Unexempt: unexempt, Reason: in.Reason})
})

func exemptions(texts []string) (all []config.Exemption, _ error) {
	for _, text := range texts {
		x, err := config.ParseExemption(text)
		if err != nil {
			return nil, err
		}
		all = append(all, x)
	}
	return all, nil
}

// ProtectionLifting names a protected namespace.
type ProtectionLifting struct {
	ID     string `query:"id" required:"true" arg:"" name:"namespace" doc:"The namespace's id."`
	Reason string `query:"reason" required:"true" doc:"Why, for the record."`
}

// UnprotectNamespace lifts a protection.
var UnprotectNamespace = declareChange(Spec{
	Access: Admin, Route: "DELETE /namespaces/protection", ID: "unprotect-namespace", Summary: "Lift the protection of a namespace",
	Description: "It is recorded and announced as breaking the glass. The namespace's pending requests become void.",
}, func(c call, in ProtectionLifting) error {
	_, err := c.Approvals.Protect(c, c.who, config.ProtectionChange{Namespace: in.ID, Lift: true, Reason: in.Reason})
	return err
})

// ListChanges lists the change requests that the caller may see.
var ListChanges = declare(Spec{
	Access: Filtered, Route: "GET /changes", ID: "list-changes", Summary: "List change requests, the newest first",
	Description: "Any change of a protected namespace makes one, and is answered with 409 and the type `urn:rollcall:conflict:awaits-approval`. " +
		"That problem's `instance` is the request's URL.",
}, func(c call, in approval.Filter) ([]config.ChangeRequest, error) {
	return c.Approvals.List(c, c.who, in)
})

// ChangeID names a change request.
type ChangeID struct {
	ID uint64 `query:"id" required:"true" arg:"" doc:"Number of the change request."`
}

// ChangeQuery asks for a change request.
type ChangeQuery struct {
	ChangeID
	ShowSecrets bool `query:"showSecrets" doc:"Do not mask passwords, secrets and tokens in the differences."`
}

// ShowChange returns a request and, while it is pending, its plan.
var ShowChange = declare(Spec{
	Access: Filtered, Route: "GET /change", ID: "show-change", Summary: "Show a change request, with its plan while it is pending",
}, func(c call, in ChangeQuery) (approval.Shown, error) {
	return c.Approvals.Show(c, c.who, in.ID, in.ShowSecrets)
})

// ChangeDecision decides a change request.
type ChangeDecision struct {
	ChangeID
	Message string `query:"message" short:"m" doc:"A comment, for the record."`
}

// ChangeApproval approves a change request, or applies it without approval.
type ChangeApproval struct {
	ChangeDecision
	BreakGlass string `query:"breakGlass" placeholder:"REASON" doc:"In an emergency: apply it without a second user. This is recorded and announced."`
}

// Waits implements Waiter: the request may be a purge.
func (ChangeApproval) Waits() time.Duration { return cluster.WipeWait }

// AppliedChange is a request that was carried out.
type AppliedChange struct {
	config.ChangeRequest
	Unwiped []string `json:"unwiped,omitempty" doc:"After a purge: the nodes that have not confirmed yet that the bytes have left their files."`
}

// ApproveChange carries a request out.
var ApproveChange = declare(Spec{
	Access: Operate, Route: "POST /change/approve", ID: "approve-change", Summary: "Approve a change request, which applies it",
	Description: "It takes the rights to read and to approve its configs, and another person than the requester.",
}, func(c call, in ChangeApproval) (done AppliedChange, err error) {
	to, reason := config.ChangeApproved, in.Message
	if in.BreakGlass != "" {
		if in.Message != "" {
			return done, fault.New(fault.Invalid, "approval.reason-only")
		}
		to, reason = config.ChangeForced, in.BreakGlass
	}
	done.ChangeRequest, err = c.Approvals.Decide(c, c.who, in.ID, to, reason)
	if err == nil && done.Kind == config.KindPurge {
		done.Unwiped = c.AwaitWipe(c)
	}
	return done, err
})

// RejectChange closes a request without carrying it out.
var RejectChange = declare(Spec{
	Access: Operate, Route: "POST /change/reject", ID: "reject-change", Summary: "Reject a change request, or withdraw one's own",
}, func(c call, in ChangeDecision) (config.ChangeRequest, error) {
	return c.Approvals.Decide(c, c.who, in.ID, config.ChangeRejected, in.Message)
})
