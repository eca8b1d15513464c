package auth

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// usePrecision is how far the stored time of a key's last use may be behind.
// A key that is in constant use costs the log one entry in that time.
const usePrecision = time.Minute

// keyUses holds when this node last saw each key, by ID, until the key is gone.
// A call takes no lock for it, and writes to shared memory once a second.
type keyUses struct{ seen sync.Map }

type keyUse struct {
	user   string
	second atomic.Int64
}

// note records a use of the login, if it is that of a key.
func (u *keyUses) note(a *account, l login) {
	if a.kind() != KindKey {
		return
	}
	entry, known := u.seen.Load(l.stamp)
	if !known {
		entry, _ = u.seen.LoadOrStore(l.stamp, &keyUse{user: a.Name})
	}
	if use, now := entry.(*keyUse), time.Now().Unix(); use.second.Load() != now {
		use.second.Store(now)
	}
}

func (u *keyUses) last(id string) time.Time {
	if entry, known := u.seen.Load(id); known && entry.(*keyUse).second.Load() != 0 {
		return time.Unix(entry.(*keyUse).second.Load(), 0).UTC()
	}
	return time.Time{}
}

// lastUses are times by user and key ID.
type lastUses map[string]map[string]time.Time

// saveKeyUses puts into the log the uses that are newer than a stored one which has grown old.
// What the log does not take is tried again in the next round.
func (s *Service) saveKeyUses(ctx context.Context) {
	due := lastUses{}
	s.uses.seen.Range(func(key, entry any) bool {
		id, a := key.(string), s.dir.user(entry.(*keyUse).user)
		if a == nil || a.key(id) == nil {
			s.uses.seen.Delete(id)
		} else if seen, stored := s.uses.last(id), a.key(id).LastUsed; seen.After(stored) && time.Since(stored) >= usePrecision {
			if due[a.Name] == nil {
				due[a.Name] = map[string]time.Time{}
			}
			due[a.Name][id] = seen
		}
		return true
	})
	if len(due) > 0 {
		_, _ = s.noteKeyUses(ctx, due)
	}
}

func (d *directory) applyKeyUses(tx durable.Tx, uses lastUses) (struct{}, error) {
	steps := &durable.Steps{Tx: tx}
	for _, user := range slices.Sorted(maps.Keys(uses)) {
		a, found := userBucket.Load(steps, user)
		for i, k := range a.Keys {
			if seen := uses[user][k.ID]; seen.After(k.LastUsed) {
				a.Keys[i].LastUsed = seen
			}
		}
		if found {
			steps.Fail(d.putUser(tx, a))
		}
	}
	return struct{}{}, steps.Err
}
