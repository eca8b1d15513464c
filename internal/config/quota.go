package config

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// usage is what each namespace holds. It follows from the heads, and is not stored.
type usage struct {
	quotas *quota.Table

	mu   sync.Mutex
	held quota.Tally
	// promised is the growth of this node's writes under way. finished is sent as each ends.
	promised quota.Tally
	finished wake.Broadcast
}

// UseQuotas replaces the built-in limits. It is called before the log starts.
func (s *Store) UseQuotas(quotas *quota.Table) {
	s.usage.quotas = quotas
	quotas.Meter(func() quota.Tally {
		s.usage.mu.Lock()
		defer s.usage.mu.Unlock()
		return maps.Clone(s.usage.held)
	})
}

func (h *head) use() quota.Amounts {
	use := quota.Amounts{Bytes: int64(h.Bytes) + int64(h.Versions)*quota.VersionBytes}
	if h.exists() {
		use.Configs = 1
	}
	return use
}

func (u *usage) load(all []head) {
	held := quota.Tally{}
	for i := range all {
		held.Add(all[i].Namespace, all[i].use())
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.held = held
}

// storeHead and dropHead are the only ways to write a head, so that usage misses nothing.
func (e *edit) storeHead(h *head) {
	old, _ := heads.Load(&e.Steps, h.path())
	heads.Store(&e.Steps, h.path(), *h)
	e.grow(h.Namespace, h.use().Minus(old.use()))
}

func (e *edit) dropHead(path string) {
	old, _ := heads.Load(&e.Steps, path)
	heads.Delete(e.Tx, path)
	e.grow(old.Namespace, quota.Amounts{}.Minus(old.use()))
}

func (e *edit) grow(namespace string, by quota.Amounts) {
	u := &e.store.usage
	e.AfterCommit(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.held.Add(namespace, by)
	})
}

// growth returns what a write adds to its namespaces. A deletion, or content that is shorter than
// what it replaces, adds to the history too, but does not count: the way down is always open.
// Nor does a manifest, which its release cannot do without, or what the reserve takes.
func (s *Store) growth(w Write) quota.Tally {
	growth := quota.Tally{}
	for _, c := range w.Changes {
		config := s.Lookup(c.Key)
		current := config.Current(c.Gray)
		var more quota.Amounts
		switch {
		case c.uncounted, current != nil && (w.Policy == Skip || w.Policy == Abort):
		case c.Delete:
			if current != nil && c.Gray == "" && len(config.Grays) == 0 {
				more.Configs = -1
			}
		case config == nil:
			more = quota.Amounts{Configs: 1, Bytes: int64(len(c.Content) + quota.VersionBytes)}
		case current != nil && (len(c.Content) < current.Size || w.Manifest != nil && c.equals(current)):
		default:
			more.Bytes = int64(len(c.Content) + quota.VersionBytes)
		}
		growth.Add(c.Key.Namespace, more)
	}
	for namespace, more := range growth {
		if !w.FromApplication && s.usage.onlyReserveFits(namespace, more) && s.knowsAll(namespace, w.Changes) {
			growth.Add(namespace, quota.Amounts{Bytes: -more.Bytes})
		}
	}
	return growth
}

// onlyReserveFits reports whether a namespace has room for the bytes with its reserve, and not without.
func (u *usage) onlyReserveFits(namespace string, more quota.Amounts) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	after, limits := u.held[namespace].Bytes+more.Bytes, u.quotas.Limits(namespace)
	return after > limits.Bytes && after <= limits.WithReserve().Bytes
}

// knowsAll reports whether each config that is written in a namespace exists, or was deleted and still has its history.
func (s *Store) knowsAll(namespace string, changes []Change) bool {
	known, err := view(s, func(r durable.Reader) (bool, error) {
		return !slices.ContainsFunc(changes, func(c Change) bool {
			return c.Key.Namespace == namespace && !c.Delete && !c.uncounted && r.Get(string(heads), c.Key.path()) == nil
		}), nil
	})
	return known && err == nil
}

// importGrowth is growth for the steps of an import, which all name one config.
func (s *Store) importGrowth(in Import) quota.Tally {
	var w Write
	for _, step := range in.Steps {
		w.Changes = append(w.Changes, step.change(in.Key))
	}
	more := quota.Amounts{Bytes: s.growth(w)[in.Key.Namespace].Bytes}
	if s.Lookup(in.Key) == nil && !in.Steps[len(in.Steps)-1].Delete {
		more.Configs = 1
	}
	return quota.Tally{in.Key.Namespace: more}
}

// checkQuotas returns quota.ErrExceeded if there is no room for the growth now.
func (u *usage) checkQuotas(growth quota.Tally) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, namespace := range slices.Sorted(maps.Keys(growth)) {
		if err := u.quotas.Check(namespace, u.held[namespace], growth[namespace]); err != nil {
			return err
		}
	}
	return nil
}

// withinQuotas runs propose if there is room for its growth beside all writes under way on this node.
// If there is room only without those, it waits to see what becomes of them.
func (s *Store) withinQuotas(ctx context.Context, growthNow func() quota.Tally, propose func() (Result, error)) (Result, error) {
	u := &s.usage
	for synced := false; ; synced = true {
		growth := growthNow()
		promised, finished := u.promise(growth)
		if promised {
			result, err := propose()
			u.release(growth)
			return result, err
		}
		if !synced {
			s.Sync(ctx) // Room may have been made through another node.
			continue
		}
		if err := u.checkQuotas(growth); err != nil {
			return Result{}, err
		}
		if finished == nil {
			continue // Room was made just now.
		}
		select {
		case <-finished:
		case <-ctx.Done():
			return Result{}, durable.ErrNoQuorum
		}
	}
}

// promise sets room aside if there is any. If not, and writes are under way, the channel tells when one ends.
func (u *usage) promise(growth quota.Tally) (promised bool, finished <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for namespace, more := range growth {
		others, busy := u.promised[namespace]
		_, full := u.quotas.Limits(namespace).Exceeded(u.held[namespace].Plus(others), more)
		if full && busy {
			return false, u.finished.Next()
		} else if full {
			return false, nil
		}
	}
	for namespace, more := range growth {
		u.promised.Add(namespace, gain(more))
	}
	return true, nil
}

func (u *usage) release(growth quota.Tally) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for namespace, more := range growth {
		u.promised.Add(namespace, quota.Amounts{}.Minus(gain(more)))
	}
	u.finished.Send()
}

// gain leaves out the room that a write would make, since it may yet fail.
func gain(growth quota.Amounts) quota.Amounts {
	growth.Configs = max(growth.Configs, 0)
	return growth
}
