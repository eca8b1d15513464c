package config

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ErrProtected means that a change was refused because nobody has approved it.
var ErrProtected = fault.Define(fault.Forbidden, "namespace-protected")

// protections has the protected namespaces by ID. Only a kind of command that older nodes lack puts
// one there, so the kinds that they do know are applied alike on every node that gets that far.
const protections durable.Bucket[Protection] = "config.protection"

// ProtectKind is that kind of command.
const ProtectKind = "config.protect"

const maxExemptions = 100

// Protection makes every change of a namespace's configs wait for approval.
type Protection struct {
	Exempt []Exemption `json:"exempt,omitempty"`
}

// An Exemption lets an API key change the configs of some groups without approval.
type Exemption struct {
	Key   string `json:"key" doc:"Name of the API key."`
	Group string `json:"group" doc:"In which * is any text."`
}

func (x Exemption) String() string { return x.Key + "=" + x.Group }

// ParseExemption reads KEY=GROUP.
func ParseExemption(text string) (Exemption, error) {
	key, group, _ := strings.Cut(text, "=")
	x := Exemption{Key: strings.TrimSpace(key), Group: strings.TrimSpace(group)}
	return x, x.validate()
}

func (x Exemption) validate() error {
	if ValidateName("key", x.Key) != nil || ValidateName("group", strings.ReplaceAll(x.Group, "*", "x")) != nil {
		return fault.New(fault.Invalid, "approval.bad-exemption", x)
	}
	return nil
}

func (p Protection) exempts(key, group string) bool {
	return slices.ContainsFunc(p.Exempt, func(x Exemption) bool { return x.Key == key && auth.Match(x.Group, group) })
}

// ProtectionChange protects a namespace, changes its exemptions, or lifts the protection.
type ProtectionChange struct {
	Namespace string      `json:"namespace"`
	Exempt    []Exemption `json:"exempt,omitempty"`
	Unexempt  []Exemption `json:"unexempt,omitempty"`
	Lift      bool        `json:"lift,omitempty"`
	// Reason is needed to lift a protection, or to add an exemption to one.
	Reason string `json:"reason,omitempty"`
}

// Protect commits a change, and returns the protection that results.
func (s *Store) Protect(ctx context.Context, c ProtectionChange) (Protection, error) {
	c.Reason = strings.TrimSpace(c.Reason)
	err := cmp.Or(ValidateName("namespace", c.Namespace), checkLength("message", c.Reason, maxText))
	if len(c.Exempt) > maxExemptions || len(c.Unexempt) > maxExemptions {
		return Protection{}, fault.New(fault.TooLarge, "approval.too-many-exemptions", maxExemptions)
	}
	for _, x := range slices.Concat(c.Exempt, c.Unexempt) {
		err = cmp.Or(err, x.validate())
	}
	if err != nil {
		return Protection{}, err
	}
	return s.protect(ctx, c)
}

func (s *Store) applyProtect(tx durable.Tx, c ProtectionChange) (Protection, error) {
	e := s.edit(tx, Author{}, retention{})
	p, was := protections.Load(&e.Steps, c.Namespace)
	if c.Lift {
		if !was {
			return p, fault.New(fault.NotFound, "approval.not-protected", c.Namespace)
		}
		e.breakGlass(Key{Namespace: c.Namespace}, "lifted", message.New("approval.event-lifted"), c.Reason)
		e.voidChanges(inNamespace(c.Namespace), "approval.void-lifted")
		protections.Delete(tx, c.Namespace)
		return Protection{}, e.Err
	}
	for _, x := range c.Unexempt {
		if !slices.Contains(p.Exempt, x) {
			e.Fail(fault.New(fault.NotFound, "approval.not-exempt", x, c.Namespace))
		}
	}
	p.Exempt = slices.DeleteFunc(p.Exempt, func(x Exemption) bool { return slices.Contains(c.Unexempt, x) })
	var added []Exemption
	for _, x := range c.Exempt {
		if !slices.Contains(p.Exempt, x) {
			p.Exempt, added = append(p.Exempt, x), append(added, x)
		}
	}
	if len(p.Exempt) > maxExemptions {
		e.Fail(fault.New(fault.TooLarge, "approval.too-many-exemptions", maxExemptions))
	}
	at := Key{Namespace: c.Namespace}
	switch {
	case !was:
		e.requireNoRollout(c.Namespace)
		e.Record(at.event(timeline.NamespaceChanged, "protected", exemptionsEvent("approval.event-exempt", added), message.Verbatim(c.Reason)))
	case len(added) > 0:
		e.breakGlass(at, "weakened", exemptionsEvent("approval.event-exempt", added), c.Reason)
	}
	if len(c.Unexempt) > 0 {
		e.Record(at.event(timeline.NamespaceChanged, "protected", exemptionsEvent("approval.event-unexempt", c.Unexempt), message.Verbatim(c.Reason)))
	}
	protections.Store(&e.Steps, c.Namespace, p)
	return p, e.Err
}

func exemptionsEvent(code string, some []Exemption) message.Message {
	if len(some) == 0 {
		return message.New("approval.event-protected")
	}
	var names []string
	for _, x := range some {
		names = append(names, x.String())
	}
	return message.New(code, strings.Join(names, ", "))
}

// requireNoRollout keeps a rollout that nobody approved from taking its steps under a protection.
func (e *edit) requireNoRollout(namespace string) {
	all, err := rollouts.List(e.Tx, namespace+"/")
	e.Fail(err)
	if i := slices.IndexFunc(all, Rollout.Active); i >= 0 {
		e.Fail(ErrRolloutActive.With("approval.rollout-first", all[i].Subject))
	}
}

// glassBrokenAt names the counter that has the Unix time at which the glass was last broken.
const glassBrokenAt = "glass"

// breakGlass records that someone went around a protection.
func (e *edit) breakGlass(at Key, cause string, what message.Message, reason string) {
	if reason == "" {
		e.Fail(fault.New(fault.Invalid, "approval.needs-reason"))
	}
	counters.Store(&e.Steps, glassBrokenAt, e.Time().Unix())
	e.Record(at.event(timeline.GlassBroken, cause, what, message.Verbatim(reason)))
}

// Protections returns those of all protected namespaces, by ID.
func (s *Store) Protections() (map[string]Protection, error) {
	return view(s, func(r durable.Reader) (map[string]Protection, error) {
		all := map[string]Protection{}
		for id, raw := range r.Scan(string(protections), "") {
			var p Protection
			if err := durable.Unmarshal(raw, &p); err != nil {
				return nil, err
			}
			all[id] = p
		}
		return all, nil
	})
}

// A pass is what lets a command through a protection.
type pass struct {
	// apiKey names the key with which the caller logged in.
	apiKey string
	// approved are the namespaces for which the command has been approved.
	approved []string
	// needless is set for a move that the approval of its rollout covers.
	needless bool
}

// An apiKey is the one with which a caller logged in. It is also its own key in a context.
type apiKey struct{ name, maker string }

// WithAPIKey says that the commands proposed with the result come from that key, which may be exempt.
// Its maker cannot approve what it requests.
func WithAPIKey(ctx context.Context, name, maker string) context.Context {
	return context.WithValue(ctx, apiKey{}, apiKey{name, maker})
}

func apiKeyOf(ctx context.Context) apiKey {
	key, _ := ctx.Value(apiKey{}).(apiKey)
	return key
}

// guard is the one place where a protection is enforced. It runs as the log applies
// a command, so it holds whichever door the command came through, and whenever it was checked before.
func (e *edit) guard(keys []Key) {
	closed, err := e.pass.closed(e.Tx, keys)
	e.Fail(err)
	if len(closed) > 0 {
		e.Fail(ErrProtected.With("approval.protected", closed[0]))
	}
}

// closed returns, in order, the protected namespaces in which the pass does not reach all keys.
func (p pass) closed(r durable.Reader, keys []Key) (namespaces []string, err error) {
	var (
		last       string
		protection Protection
		protected  bool
	)
	for _, key := range keys {
		if key.Namespace != last {
			last = key.Namespace
			if protection, protected, err = protections.Get(r, last); err != nil {
				return nil, err
			}
		}
		if protected && !p.needless && !slices.Contains(p.approved, last) && !protection.exempts(p.apiKey, key.Group) && !slices.Contains(namespaces, last) {
			namespaces = append(namespaces, last)
		}
	}
	slices.Sort(namespaces)
	return namespaces, nil
}

// Protected returns the namespaces whose protection would refuse the command that was tried.
func (t Trial) Protected(ctx context.Context) ([]string, error) {
	t.pass.apiKey = apiKeyOf(ctx).name
	return view(t.store, func(r durable.Reader) ([]string, error) { return t.pass.closed(r, t.Changed) })
}

// covers reports whether the approval with which a rollout began is enough for a move: one that stops
// it, that goes on with the same audience, or that is the next of the steps that were approved.
func (r Rollout) covers(m Move) bool {
	now := r.Plan.Rule
	switch m.To {
	case Aborted, Paused:
		return true
	case Promoted:
		return r.Plan.Automatic() && m.ReasonMessage.Code != ""
	}
	next := slices.IndexFunc(r.Plan.Steps, func(step int) bool { return step > now.Percent })
	return slices.Equal(m.Rule.IPs, now.IPs) && maps.Equal(m.Rule.Labels, now.Labels) &&
		(m.Rule.Percent == now.Percent || next >= 0 && m.Rule.Percent == r.Plan.Steps[next])
}

// requireUnprotected refuses to delete a namespace that is protected.
func requireUnprotected(r durable.Reader, namespace string) error {
	if r.Get(string(protections), namespace) != nil {
		return ErrProtected.With("approval.undeletable", namespace)
	}
	return nil
}
