// Package plan describes what a change will do. The code that carries a change out
// makes its plan, and the console's review, --dry-run and the API show that one.
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// ErrStale means that a change would no longer do what its plan showed. Nothing was changed.
var ErrStale = fault.Define(fault.Conflict, "stale-plan")

// Action is what becomes of one thing.
type Action string

// The actions, the most destructive first.
const (
	Delete    Action = "delete"
	Replace   Action = "replace"
	Conflict  Action = "conflict" // It exists and differs, so the whole change is refused.
	Create    Action = "create"
	Skip      Action = "skip" // It exists and differs, and stays as it is.
	Unchanged Action = "unchanged"
)

var order = []Action{Delete, Replace, Conflict, Create, Skip, Unchanged}

// Kind is the kind of a thing.
type Kind string

// The kinds.
const (
	Config     Kind = "config"
	Rollout    Kind = "rollout"
	History    Kind = "history" // A past version of a config, or without a Version all of them.
	Service    Kind = "service"
	Namespace  Kind = "namespace"
	Role       Kind = "role"
	Member     Kind = "member" // A user's having a role.
	Permission Kind = "permission"
	Node       Kind = "node"
)

// A Plan is all that one change does.
type Plan struct {
	ID       string            `json:"id" doc:"Give it as plan to apply exactly this. It changes with anything that the plan rests on."`
	Totals   Totals            `json:"totals"`
	Items    []Item            `json:"items" doc:"The most destructive first."`
	Warnings []message.Message `json:"warnings,omitempty"`
	// Listeners counts each client once, however many of its configs change.
	Listeners int      `json:"listeners,omitempty" doc:"The clients that will get another version of any config."`
	Clients   []string `json:"clients,omitempty" doc:"The first 200 of the listeners."`
	Protected []string `json:"protected,omitempty" doc:"The protected namespaces because of which another user must approve the change."`
}

// Totals counts the items by action.
type Totals map[Action]int

// An Item is one thing that a change concerns.
type Item struct {
	Action    Action    `json:"action" enum:"delete,replace,conflict,create,skip,unchanged"`
	Kind      Kind      `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Group     string    `json:"group,omitempty"`
	Name      string    `json:"name"`
	Gray      string    `json:"gray,omitempty" doc:"The gray version of a config that is meant, in place of its main one."`
	Version   int       `json:"version,omitempty" doc:"The version of a config that the plan rests on."`
	Author    string    `json:"author,omitempty" doc:"Who wrote that version."`
	Written   time.Time `json:"written,omitzero"`
	// Basis is whatever else must stay the same for the plan to hold, such as the digest of new content.
	Basis string `json:"-"`

	Attributes []Change `json:"attributes,omitempty"`
	Keys       []Change `json:"keys,omitempty" doc:"The keys in a config that vanish or change their type: from is the old type, and to the new or blank."`
	Diff       string   `json:"diff,omitempty" doc:"In the unified format. Values that look like credentials are masked unless showSecrets is set."`
	// Listeners and Notes may change from moment to moment, and leave a plan valid.
	Listeners int               `json:"listeners,omitempty" doc:"The clients that will get another version."`
	Notes     []message.Message `json:"notes,omitempty"`
}

// A Change is one attribute or key, before and after.
type Change struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// New orders and counts the items, and names the plan by them.
func New(items []Item, warnings ...message.Message) *Plan {
	p := &Plan{Totals: Totals{}, Items: append([]Item{}, items...), Warnings: warnings}
	slices.SortStableFunc(p.Items, func(a, b Item) int {
		return cmp.Or(slices.Index(order, a.Action)-slices.Index(order, b.Action), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	digest := sha256.New()
	for _, i := range p.Items {
		p.Totals[i.Action]++
		fmt.Fprintf(digest, "%q %q %q %q %q %q %d %q %q\n", i.Action, i.Kind, i.Namespace, i.Group, i.Name, i.Gray, i.Version, i.Basis, i.Attributes)
	}
	p.ID = hex.EncodeToString(digest.Sum(nil)[:12])
	return p
}

// Changes reports whether anything is deleted, replaced or created.
func (p *Plan) Changes() bool { return p.Totals[Delete]+p.Totals[Replace]+p.Totals[Create] > 0 }

// Appliable reports whether the plan changes something, and no conflict forbids that.
func (p *Plan) Appliable() bool { return p.Changes() && p.Totals[Conflict] == 0 }

// Review is the part of a request that asks for its plan, or refers to one. It is
// embedded among the parameters or in the body.
type Review struct {
	DryRun      bool   `query:"dryRun" json:"dryRun,omitempty" doc:"Change nothing, and show the plan."`
	Plan        string `query:"plan" json:"plan,omitempty" placeholder:"ID" doc:"Refuse unless the change still does what the plan with this ID showed."`
	ShowSecrets bool   `query:"showSecrets" json:"showSecrets,omitempty" doc:"Do not mask passwords, secrets and tokens in the differences."`
}

// ChangesNothing reports whether only the plan is asked for.
func (r Review) ChangesNothing() bool { return r.DryRun }

// Apply calls carryOut, unless this is a dry run or p is not the plan that was reviewed.
// carryOut must itself be refused if what p rests on moves before it takes effect.
func (r Review) Apply(p *Plan, carryOut func() error) error {
	switch {
	case r.Plan != "" && r.Plan != p.ID:
		return ErrStale
	case r.DryRun:
		return nil
	default:
		return carryOut()
	}
}
