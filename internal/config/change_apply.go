package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	changeRequests durable.Bucket[ChangeRequest] = "config.change"
	changeBodies   durable.Bucket[ChangeBody]    = "config.change-body"
	// changeIndex finds the pending requests by topic. A key is a topic and an ID.
	changeIndex durable.Bucket[indexEntry] = "config.change-index"
	closedQueue queue                      = "config.change-closed"
)

// A topic is something that a pending request concerns. None starts another.
type topic string

const anyPending topic = "pending/"

func inNamespace(id string) topic             { return topic("namespace/" + id + "/") }
func restingOnDeleted(namespace string) topic { return topic("deleted/" + namespace + "/") }
func restingOn(key Key) topic                 { return topic("config/" + key.path()) }

func topicsOf(c ChangeRequest, body ChangeBody) []topic {
	topics := []topic{anyPending}
	for _, id := range c.Namespaces {
		topics = append(topics, inNamespace(id))
	}
	for _, key := range slices.Concat(body.Keys, body.premise().Keys) {
		topics = append(topics, restingOn(key))
	}
	if body.Purge != nil && body.Purge.Key.DataID == "" {
		topics = append(topics, restingOnDeleted(body.Purge.Key.Namespace))
	}
	return topics
}

func (c Command) premise() Premise {
	switch {
	case c.Write != nil:
		return c.Write.If
	case c.Move != nil:
		return c.Move.If
	}
	return Premise{}
}

type indexEntry struct {
	ID   uint64 `json:"id"`
	Size int    `json:"size"`
	// Digest is the same for the same user's same change.
	Digest string `json:"digest"`
}

func (f Filing) digest() string {
	command := f.fitted(&Fit{})
	if command.Write != nil {
		command.Write = new(*command.Write)
		command.Write.Changes = slices.Clone(command.Write.Changes)
		for i, c := range command.Write.Changes {
			if c.TextSHA256 != "" { // Each try encrypts with another key.
				command.Write.Changes[i].Content, command.Write.Changes[i].Meta.EncryptedDataKey = nil, ""
			}
		}
	}
	text, _ := json.Marshal([]any{f.By.User, command, f.Keys}) // It has come through the log as JSON.
	return SHA256(text)
}

// indexed returns the pending requests with a topic, the oldest first.
func (e *edit) indexed(t topic) []indexEntry {
	entries, err := changeIndex.List(e.Tx, string(t))
	e.Fail(err)
	return entries
}

func pending(r durable.Reader) (all []ChangeRequest, _ error) {
	entries, err := changeIndex.List(r, string(anyPending))
	for _, entry := range entries {
		c, _, err := changeRequests.Get(r, ordinal(entry.ID))
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, err
}

func overdue(r durable.Reader, now time.Time) (ids []uint64, _ error) {
	all, err := pending(r)
	for _, c := range all {
		if now.After(c.Expires) {
			ids = append(ids, c.ID)
		}
	}
	return ids, err
}

func (s *Store) applyFiling(tx durable.Tx, f Filing) (ChangeRequest, error) {
	e := s.edit(tx, f.By, retention{})
	digest := f.digest()
	for _, entry := range e.indexed(restingOn(f.Keys[0])) {
		if entry.Digest != digest {
			continue
		}
		if c, _ := changeRequests.Load(&e.Steps, ordinal(entry.ID)); !e.now.After(c.Expires) { // A pipeline ran again, or an answer was lost.
			return c, e.Err
		}
	}
	e.require(f.premise())
	if f.Purge != nil && s.erase(dryRun{Reader: tx}, *f.Purge).basis() != f.Purge.If {
		e.Fail(plan.ErrStale)
	}
	namespaces, err := pass{}.closed(tx, f.Keys)
	e.Fail(err)
	if len(namespaces) == 0 { // The protection was lifted a moment ago.
		e.Fail(plan.ErrStale)
	}
	named, now := min(len(f.Keys), namedConfigs), e.now.UTC()
	c := ChangeRequest{
		ID: uint64(e.count("change", 1)), State: ChangePending, Kind: f.kind(), Namespaces: namespaces, Configs: f.Keys[:named], More: len(f.Keys) - named,
		Totals: f.Totals, By: f.By, KeyMaker: f.KeyMaker, Requested: now, Expires: now.Add(ChangeLifetime),
	}
	changeRequests.Store(&e.Steps, ordinal(c.ID), c)
	changeBodies.Store(&e.Steps, ordinal(c.ID), f.ChangeBody)
	size := len(e.Get(string(changeBodies), ordinal(c.ID)))
	for _, id := range namespaces {
		e.requireRoom(id, size)
	}
	for _, t := range topicsOf(c, f.ChangeBody) {
		changeIndex.Store(&e.Steps, string(t)+ordinal(c.ID), indexEntry{ID: c.ID, Size: size, Digest: digest})
	}
	for _, key := range c.subjects(f.Keys) {
		e.Record(key.event(timeline.ChangeRequest, "requested", message.New("approval.event-requested", c.ID, len(f.Keys)), c.By.Why()))
	}
	return c, e.Err
}

func (e *edit) requireRoom(namespace string, size int) {
	waiting := e.indexed(inNamespace(namespace))
	for _, entry := range waiting {
		size += entry.Size
	}
	if len(waiting) >= maxPending || len(waiting) > 0 && size > maxPendingBytes {
		e.Fail(fault.New(fault.TooLarge, "approval.too-many", namespace, maxPending, maxPendingBytes>>20))
	}
}

// subjects returns the first of the keys in each protected namespace. The request's events are about those.
func (c ChangeRequest) subjects(keys []Key) (first []Key) {
	for _, id := range c.Namespaces {
		first = append(first, keys[slices.IndexFunc(keys, func(key Key) bool { return key.Namespace == id })])
	}
	return first
}

type decided struct {
	Request ChangeRequest `json:"request"`
	Result  Result        `json:"result"`
}

func (s *Store) applyDecision(tx durable.Tx, d decideCommand) (done decided, err error) {
	e := s.edit(tx, Author{}, d.Retention)
	c, found := changeRequests.Load(&e.Steps, ordinal(d.ID))
	switch c = c.AsOf(e.now); {
	case !found:
		e.Fail(ErrNoChange.With("approval.no-change", d.ID))
	case c.State != ChangePending:
		e.Fail(c.NotPending())
	case d.To == ChangeApproved:
		e.Fail(c.MayApprove(d.User))
	}
	if e.Err != nil {
		return done, e.Err
	}
	c, body := e.closeChange(d.ID, d.To, d.User, message.Verbatim(d.Reason))
	done.Request = c
	if !d.To.Applied() {
		return done, e.Err
	}
	e.by, e.pass.approved = c.By, d.Namespaces
	e.approval = Approval{Change: c.ID, By: d.User, Forced: d.To == ChangeForced}
	if body.Purge != nil {
		_, err = s.purgeWith(tx, *body.Purge, e.pass)
		return done, cmp.Or(e.Err, err)
	}
	e.run(body.fitted(d.Fit))
	done.Result, err = e.commit()
	return done, err
}

// NotPending is the refusal to decide a request that is closed.
func (c ChangeRequest) NotPending() error {
	if c.State == ChangeVoid {
		return ErrChangeClosed.With("approval.void", c.ID, c.Reason)
	}
	return ErrChangeClosed.With("approval.closed", c.ID, c.State)
}

// fitted returns a copy of the command with another count of listeners, unless fit is nil.
func (c Command) fitted(fit *Fit) Command {
	switch {
	case fit == nil:
	case c.Move != nil:
		c.Move = new(*c.Move)
		c.Move.Rule.Cut, c.Move.Targets = fit.Cut, fit.Targets
	case c.Write != nil && c.Write.Stage != nil:
		c.Write = new(*c.Write)
		c.Write.Stage = new(*c.Write.Stage)
		c.Write.Stage.Rule.Cut, c.Write.Targets, c.Write.Users = fit.Cut, fit.Targets, fit.Users
	}
	return c
}

func (e *edit) run(c Command) {
	if c.Write != nil {
		e.write(*c.Write)
	} else {
		e.moveIfCurrent(*c.Move)
	}
}

// closeChange ends a pending request, and erases its content.
func (e *edit) closeChange(id uint64, to ChangeState, user string, reason message.Message) (ChangeRequest, ChangeBody) {
	c, _ := changeRequests.Load(&e.Steps, ordinal(id))
	body, _ := changeBodies.Load(&e.Steps, ordinal(id))
	for _, t := range topicsOf(c, body) {
		changeIndex.Delete(e.Tx, string(t)+ordinal(id))
	}
	changeBodies.Delete(e.Tx, ordinal(id))
	c.State, c.Closed, c.ClosedBy, c.Reason = to, e.Time().UTC(), user, message.Coded(reason)
	changeRequests.Store(&e.Steps, ordinal(id), c)
	e.enqueue(closedQueue, ordinal(id), keptClosed, func(key string) { changeRequests.Delete(e.Tx, key) })
	detail := message.New("approval.event-closed", id, c.By.AuthorName())
	for _, key := range c.subjects(body.Keys) {
		if to == ChangeForced {
			e.breakGlass(key, string(to), detail, reason.Text)
		} else {
			e.Record(key.event(timeline.ChangeRequest, string(to), detail, reason))
		}
	}
	return c, body
}

// voidChanges closes the pending requests with a topic. why is the code of a message.
func (e *edit) voidChanges(t topic, why string) {
	for _, entry := range e.indexed(t) {
		e.closeChange(entry.ID, ChangeVoid, "", message.New(why))
	}
}

// voidChangesOn closes the requests that rest on configs which this edit has changed.
func (e *edit) voidChangesOn(keys []Key) {
	for _, key := range keys {
		e.voidChanges(restingOn(key), "approval.void-moved")
		if !e.heads[key].exists() {
			e.voidChanges(restingOnDeleted(key.Namespace), "approval.void-moved")
		}
	}
}

// voidPurged closes the requests about purged configs, and those that would write erased content under another name.
func (e *edit) voidPurged(keys []Key) {
	for _, key := range keys {
		e.voidChanges(restingOn(key), "approval.void-purged")
	}
	for _, entry := range e.indexed(anyPending) {
		body, _ := changeBodies.Load(&e.Steps, ordinal(entry.ID))
		if body.Write != nil && slices.ContainsFunc(body.Write.Changes, func(c Change) bool { return e.erased[c.sha256()] }) {
			e.closeChange(entry.ID, ChangeVoid, "", message.New("approval.void-purged"))
		}
	}
}

func (s *Store) applyExpiry(tx durable.Tx, _ struct{}) (struct{}, error) {
	e := s.edit(tx, Author{}, retention{})
	due, err := overdue(tx, e.now)
	e.Fail(err)
	for _, id := range due {
		e.closeChange(id, ChangeExpired, "", message.Message{})
	}
	return struct{}{}, e.Err
}

// Approval names the request by which a version came into a protected namespace.
type Approval struct {
	Change uint64 `json:"change"`
	// By approved it or, if Forced is set, broke the glass.
	By     string `json:"by,omitempty"`
	Forced bool   `json:"forced,omitempty"`
}
