package fuzzy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// batchSize keeps a notice with the longest names well under the SDK's 10 MiB.
const batchSize = 500

// Kind says what a notice tells.
type Kind int

// The kinds of notice.
const (
	Initial  Kind = iota // The keys exist; the client is starting.
	Missed               // The keys exist; the client is catching up.
	Complete             // All Initial notices have been acknowledged.
	Added                // One key appeared.
	// Removed is for one key that went. Also a client that is catching up on
	// services hears it this way, since the Java SDK ignores removals in their batches.
	Removed
)

// Notice is one push to a client.
type Notice struct {
	Pattern Pattern
	Kind    Kind
	Keys    []Key
	// Gone are the keys of a batch of configs that the client has, and must drop.
	Gone []Key
	// Batch counts the Initial and Missed notices from 1 to Batches.
	Batch, Batches int
}

// belief is whether the client has a key.
type belief int8

const (
	lacks belief = iota
	has
	unsure // A push was not acknowledged, or crossed the client's request.
)

type entry struct {
	wanted bool // The client should have the key.
	client belief
}

// A watch is one pattern of one client.
type watch struct {
	pattern Pattern
	allowed func(Key) bool
	outbox  *push.Outbox[Pattern]

	// entries has no zero values, at most MaxMatches wanted ones and at most
	// twice that in all. pending are those on which the client may be wrong.
	entries map[Key]entry
	pending map[Key]struct{}
	wanted  int

	// listing is set from a request until the keys that it lacked have gone out.
	// starting is set until the client has acknowledged Complete.
	listing, starting bool
	batch             int
	// suspended holds pushes back while a request is being taken in.
	suspended bool
}

func (w *watch) sees(key Key) bool { return w.pattern.Matches(key) && w.allowed(key) }

// put stores an entry, unless there is no room for it.
func (w *watch) put(key Key, e entry) {
	old, known := w.entries[key]
	switch {
	case !known && len(w.entries) >= 2*MaxMatches, e.wanted && !old.wanted && w.wanted >= MaxMatches:
		return
	case e.wanted && !old.wanted:
		w.wanted++
	case old.wanted && !e.wanted:
		w.wanted--
	}
	w.entries[key], w.pending[key] = e, struct{}{}
	switch e {
	case entry{}:
		delete(w.entries, key)
		delete(w.pending, key)
	case entry{wanted: true, client: has}:
		delete(w.pending, key)
	}
}

func (w *watch) want(key Key, wanted bool) { w.put(key, entry{wanted, w.entries[key].client}) }
func (w *watch) believe(key Key, b belief) { w.put(key, entry{w.entries[key].wanted, b}) }

// reconcile takes in what the client says it has and what exists, and returns
// how many keys it may see. fresh says that nothing was pushed to it yet.
func (w *watch) reconcile(known []Key, existing map[Key]struct{}, fresh bool, p *timeslice.Pacer) (matches int) {
	reported := map[Key]bool{}
	for _, key := range known {
		p.Spend(1)
		if !w.pattern.Matches(key) || size(key) > maxKeyBytes {
			continue
		}
		reported[key] = true
		if fresh {
			w.believe(key, has)
		} else if w.entries[key].client == lacks {
			w.believe(key, unsure)
		}
	}
	for key, e := range w.entries {
		if e.client == has && !reported[key] {
			w.believe(key, unsure)
		}
		_, exists := existing[key]
		w.want(key, exists && w.allowed(key))
		p.Spend(1)
	}
	for key := range existing {
		if w.sees(key) {
			matches++
			w.want(key, true)
		}
		p.Spend(1)
	}
	return matches
}

// next returns the notice to send now, if any. Until it is acknowledged, the
// client may or may not have acted on it.
func (w *watch) next() (notice Notice, ok bool) {
	notice, ok = w.choose()
	notice.Pattern = w.pattern
	for _, key := range slices.Concat(notice.Keys, notice.Gone) {
		w.believe(key, unsure)
	}
	return notice, ok
}

func (w *watch) choose() (Notice, bool) {
	if w.listing {
		if notice := w.nextBatch(); len(notice.Keys)+len(notice.Gone) > 0 {
			return notice, true
		}
		w.listing = false
	}
	if w.starting {
		return Notice{Kind: Complete}, true
	}
	for key := range w.pending {
		w.recheckRight(key)
		if w.entries[key].wanted {
			return Notice{Kind: Added, Keys: []Key{key}}, true
		}
		if w.entries[key].client != lacks {
			return Notice{Kind: Removed, Keys: []Key{key}}, true
		}
	}
	return Notice{}, false
}

func (w *watch) nextBatch() Notice {
	var keys []Key
	for key := range w.pending {
		w.recheckRight(key)
		if w.entries[key].wanted || key.Area == auth.Config && w.entries[key].client != lacks {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name)) })
	notice := Notice{Kind: Missed, Batch: w.batch + 1, Batches: w.batch + (len(keys)+batchSize-1)/batchSize}
	for _, key := range keys[:min(len(keys), batchSize)] {
		if w.entries[key].wanted {
			notice.Keys = append(notice.Keys, key)
		} else {
			notice.Gone = append(notice.Gone, key)
		}
	}
	if w.starting {
		notice.Kind = Initial
	}
	return notice
}

// recheckRight comes before each push, since that can wait for long.
func (w *watch) recheckRight(key Key) {
	if !w.allowed(key) {
		w.want(key, false)
	}
}

func (w *watch) acknowledged(notice Notice) {
	now := has
	switch notice.Kind {
	case Initial, Missed:
		w.batch++
	case Complete:
		w.starting = false
	case Removed:
		now = lacks
	case Added:
	}
	for _, key := range notice.Keys {
		w.believe(key, now)
	}
	for _, key := range notice.Gone {
		w.believe(key, lacks)
	}
}

// maxKeyBytes is above the longest names of a service or a config.
const maxKeyBytes = 4096

// Key names a service or a config.
type Key = auth.Resource

func size(k Key) int { return len(k.Namespace) + len(k.Group) + len(k.Name) }

// Pattern selects the services, or the configs, of one namespace. Group and
// Name are exact, or have a * at either end or both.
type Pattern Key

// Check refuses a pattern with a blank part or of excessive length.
func (p Pattern) Check() error {
	if p.Namespace == "" || p.Group == "" || p.Name == "" || size(Key(p)) > maxKeyBytes {
		return fault.New(fault.Invalid, "fuzzy.bad-pattern", maxKeyBytes)
	}
	return nil
}

// Matches reports whether the pattern selects key.
func (p Pattern) Matches(key Key) bool {
	return p.Area == key.Area && p.Namespace == key.Namespace && matches(p.Group, key.Group) && matches(p.Name, key.Name)
}

// matches must agree with the Java SDK, which matches each pushed key again,
// also in what it does with a * in the middle.
func matches(pattern, text string) bool {
	fixed := strings.ReplaceAll(pattern, "*", "")
	switch anyStart, anyEnd := strings.HasPrefix(pattern, "*"), strings.HasSuffix(pattern, "*"); {
	case anyStart && anyEnd:
		return strings.Contains(text, fixed)
	case anyStart:
		return strings.HasSuffix(text, fixed)
	case anyEnd:
		return strings.HasPrefix(text, fixed)
	default:
		return fixed == pattern && pattern == text
	}
}
