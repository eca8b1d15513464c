package naming

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	tidyEvery = time.Second
	// leftoverLife is how long an empty service stays that nobody has set up, and
	// a passing edit or a drain whose instance left.
	leftoverLife = time.Minute
	// storedLife is the same for a persistent service. Nacos drops the service
	// after one minute and its record after another.
	storedLife = 2 * leftoverLife
)

// leftovers are stored things that have come to their end.
type leftovers struct {
	services []catalog.ServiceKey
	passing  map[catalog.ServiceKey][]editTarget
	expired  []Location
	waits    []awaited
	drains   []undraining
	// These end what was deferred, and so must need no quorum either.
	deferredEdits, deferredDrains []change
}

// tidy removes what is left over. Every node tidies its memory and keeps the
// times; the leader alone writes.
func (s *Service) tidy(ctx context.Context) {
	var vacant vacancies
	clock.Every(ctx, tidyEvery, func() {
		if !s.Ready() {
			return
		}
		leading := s.opts.Log.Leading()
		left := leftovers{passing: map[catalog.ServiceKey][]editTarget{}}
		s.walk(func() {
			s.expirePollers()
			s.resumeDenied()
			for t := range s.eachTopic() {
				s.keepAbove(t)
			}
			left.services = s.sweepServices(leading)
			vacant = vacancies{before: vacant.since, since: map[Location]time.Duration{}}
			s.sweepEdits(vacant, &left)
			s.sweepDrains(vacant, &left)
		})
		err := errors.Join(
			s.deferChanges(becauseItLeft(ctx), left.deferredEdits, 2*maxDeferredBytes),
			s.deferChanges(becauseItIsOver(ctx), left.deferredDrains, 2*maxDeferredBytes),
		)
		if leading {
			err = errors.Join(err, s.storeDeferred(ctx), s.removeLeftovers(ctx, left))
		}
		if err != nil {
			s.opts.Logger.Debug("cannot remove leftovers now", "error", err)
		}
	})
}

// sweepServices forgets services that stayed empty, and returns those for which
// that takes a write.
func (s *Service) sweepServices(leading bool) (stored []catalog.ServiceKey) {
	for summary := range spending(s, s.catalog.UnusedServices()) {
		switch since, known := s.emptySince[summary.Key]; {
		case !known:
			s.emptySince[summary.Key] = s.now.Ran
		case summary.Stored && s.now.Ran-since >= storedLife:
			stored = append(stored, summary.Key)
		case !summary.Stored && s.now.Ran-since >= leftoverLife:
			s.catalog.Forget(summary.Key)
			if leading {
				s.opts.Events.Record(cleaned(summary.Key))
			}
		}
	}
	return stored
}

// vacancies say since when edited places and drained addresses have had no
// instance: as the last sweep knew it, and as this one finds.
type vacancies struct{ before, since map[Location]time.Duration }

// note returns for how long l has been vacant.
func (v vacancies) note(l Location, now time.Duration) time.Duration {
	since, known := v.before[l]
	if !known {
		since = now
	}
	v.since[l] = since
	return now - since
}

func (s *Service) sweepEdits(vacant vacancies, left *leftovers) {
	for l, p := range s.edits.all {
		if p.inForce.hasExpired(s.now.Wall) {
			s.refreshEdits(l) // Its time holds without a quorum.
		}
		if p.stored.hasExpired(s.now.Wall) {
			left.expired = append(left.expired, l)
		}
		_, present := s.listingAt(l)
		switch {
		case p.awaited && (present || p.stored.passing.IsZero()):
			left.waits = append(left.waits, awaited{Service: l.Service, Place: l.Place})
		case p.awaited || present || p.inForce.passing.IsZero() || vacant.note(l, s.now.Ran) < leftoverLife:
		case len(s.deferred.at[l]) == 0:
			left.passing[l.Service] = append(left.passing[l.Service], editTarget{Place: l.Place})
		case s.endsDeferred(l):
			left.deferredEdits = append(left.deferredEdits, change{Edit: new(replacing(l, catalog.Edit{}))})
		}
		s.spend(1)
	}
}

func (s *Service) sweepDrains(vacant vacancies, left *leftovers) {
	for pair := range spending(s, maps.Keys(s.drains)) {
		_, inForce := s.roll.Drain(pair.Service, pair.Addr)
		over := Drained{pair, s.drains[pair]}
		switch {
		case inForce && (len(s.catalog.At(pair.Service, pair.Addr)) > 0 || vacant.note(pair.location(), s.now.Ran) < leftoverLife):
		case len(s.deferred.at[pair.location()]) == 0:
			left.drains = append(left.drains, undraining{Drained: over})
		case s.endsDeferred(pair.location()):
			left.deferredDrains = append(left.deferredDrains, change{Undrain: &over})
		}
	}
}

// endsDeferred reports whether this node stands in for the leader at a place with
// deferred changes. That is the node that took the last of them, while it runs.
func (s *Service) endsDeferred(l Location) bool {
	changes, live := s.deferred.at[l], s.roll.LiveNodes()
	node := changes[len(changes)-1].node
	if !slices.Contains(live, node) {
		node = live[0]
	}
	return node == s.opts.Net.Self().ID
}

func (s *Service) removeLeftovers(ctx context.Context, left leftovers) (err error) {
	if len(left.drains) > 0 {
		_, err = s.stored.undrain(becauseItIsOver(ctx), left.drains)
	}
	if err == nil && len(left.waits) > 0 {
		_, err = s.stored.await(ctx, left.waits)
	}
	for key, targets := range left.passing {
		if err == nil {
			_, err = s.stored.edit(becauseItLeft(ctx), editCommand{Service: key, Mode: Replace, Targets: targets})
		}
	}
	// These come last, since a node that is not upgraded keeps them out of the log.
	if err == nil && len(left.expired) > 0 {
		_, err = s.stored.expireEdits(ctx, left.expired)
	}
	for _, key := range left.services {
		if err == nil {
			_, err = s.stored.tidyService(ctx, key)
		}
	}
	return err
}

func becauseItLeft(ctx context.Context) context.Context {
	return durable.Because(ctx, "instance-left", message.Detail{})
}

func becauseItIsOver(ctx context.Context) context.Context {
	return durable.Because(ctx, "ended", message.Detail{Text: "its time ran out, or the drained process is gone"})
}

func cleaned(key catalog.ServiceKey) timeline.Event {
	return serviceEvent(timeline.ServiceRemoved, key, "empty", "it had no instances")
}
