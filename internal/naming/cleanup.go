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
	cleanupEvery = time.Second
	// leftoverLife is how long an empty service stays that nobody has set up, and
	// a temporary edit or a drain whose instance left.
	leftoverLife = time.Minute
	// storedLife is the same for a persistent service. Nacos drops the service
	// after one minute and its record after another.
	storedLife = 2 * leftoverLife
)

// leftovers are stored things that have come to their end.
type leftovers struct {
	services  []catalog.ServiceKey
	temporary map[catalog.ServiceKey][]editTarget
	expired   []Location
	waits     []importWait
	drains    []undraining
	// These end what was deferred, and so must need no quorum either.
	deferredEdits, deferredDrains []change
}

// A cleaner removes what is left over. Every node cleans its memory and keeps the
// times; the leader alone writes. The registry's lock guards it.
type cleaner struct {
	*Overrides
	// emptySince is when a service was first seen unchanged and without instances.
	emptySince map[catalog.ServiceKey]time.Duration
	// vacant says since when edited places and drained addresses have had no
	// instance, as this sweep finds, and wasVacant as the last one did.
	vacant, wasVacant map[Location]time.Duration
}

func (s *Service) runCleanup(ctx context.Context) {
	c := &cleaner{Overrides: s.Overrides, emptySince: map[catalog.ServiceKey]time.Duration{}}
	defer s.Instances.Watch(func(key catalog.ServiceKey) { delete(c.emptySince, key) })()
	clock.Every(ctx, cleanupEvery, func() {
		if !s.Ready() {
			return
		}
		leading := c.opts.Log.Leading()
		left := leftovers{temporary: map[catalog.ServiceKey][]editTarget{}}
		c.walk(func() {
			c.vacant, c.wasVacant = map[Location]time.Duration{}, c.vacant
			left.services = c.sweepServices(leading)
			c.sweepEdits(&left)
			c.sweepDrains(&left)
		})
		err := errors.Join(
			c.deferChanges(becauseItLeft(ctx), left.deferredEdits, 2*maxDeferredBytes),
			c.deferChanges(becauseItIsOver(ctx), left.deferredDrains, 2*maxDeferredBytes),
		)
		if leading {
			err = errors.Join(err, c.storeDeferred(ctx), c.removeLeftovers(ctx, left))
		}
		if err != nil {
			c.opts.Logger.Debug("cannot remove leftovers now", "error", err)
		}
	})
}

// sweepServices forgets services that stayed empty, and returns those for which
// that takes a write.
func (c *cleaner) sweepServices(leading bool) (stored []catalog.ServiceKey) {
	for summary := range spending(c, c.catalog.UnusedServices) {
		switch since, known := c.emptySince[summary.Key]; {
		case !known:
			c.emptySince[summary.Key] = c.now.Ran
		case summary.Stored && c.now.Ran-since >= storedLife:
			stored = append(stored, summary.Key)
		case !summary.Stored && c.now.Ran-since >= leftoverLife:
			c.catalog.Forget(summary.Key)
			if leading {
				c.opts.Events.Record(cleaned(summary.Key))
			}
		}
	}
	return stored
}

// vacantFor notes that l is vacant, and returns for how long it has been.
func (c *cleaner) vacantFor(l Location) time.Duration {
	since, known := c.wasVacant[l]
	if !known {
		since = c.now.Ran
	}
	c.vacant[l] = since
	return c.now.Ran - since
}

func (c *cleaner) sweepEdits(left *leftovers) {
	for l, p := range c.edits {
		if p.inForce.hasExpired(c.now.Wall) {
			c.refreshEdits(l) // Its time holds without a quorum.
		}
		if p.stored.hasExpired(c.now.Wall) {
			left.expired = append(left.expired, l)
		}
		_, present := c.listingAt(l)
		var vacant time.Duration
		if !p.awaited && !present && !p.inForce.temporary.IsZero() {
			vacant = c.vacantFor(l)
		}
		switch {
		case p.awaited && (present || p.stored.temporary.IsZero()):
			left.waits = append(left.waits, importWait{Service: l.Service, Place: l.Place})
		case vacant < leftoverLife:
		case len(c.deferred.at[l]) == 0:
			left.temporary[l.Service] = append(left.temporary[l.Service], editTarget{Place: l.Place})
		case c.endsDeferred(l):
			left.deferredEdits = append(left.deferredEdits, change{Edit: new(replacing(l, catalog.Edit{}))})
		}
		c.spend(1)
	}
}

func (c *cleaner) sweepDrains(left *leftovers) {
	for pair := range spending(c, maps.Keys(c.drains)) {
		_, inForce := c.ephemeral.Drain(pair.Service, pair.Addr)
		over := Drained{pair, c.drains[pair]}
		var vacant time.Duration
		if inForce && len(c.catalog.At(pair.Service, pair.Addr)) == 0 {
			vacant = c.vacantFor(pair.location())
		}
		switch {
		case inForce && vacant < leftoverLife:
		case len(c.deferred.at[pair.location()]) == 0:
			left.drains = append(left.drains, undraining{Drained: over})
		case c.endsDeferred(pair.location()):
			left.deferredDrains = append(left.deferredDrains, change{Undrain: &over})
		}
	}
}

// endsDeferred reports whether this node stands in for the leader at a place with
// deferred changes. That is the node that took the last of them, while it runs.
func (c *cleaner) endsDeferred(l Location) bool {
	changes, live := c.deferred.at[l], c.ephemeral.LiveNodes()
	node := changes[len(changes)-1].node
	if !slices.Contains(live, node) {
		node = live[0]
	}
	return node == c.opts.Net.Self().ID
}

func (c *cleaner) removeLeftovers(ctx context.Context, left leftovers) (err error) {
	if len(left.drains) > 0 {
		_, err = c.stored.undrain(becauseItIsOver(ctx), left.drains)
	}
	if err == nil && len(left.waits) > 0 {
		err = c.stored.await(ctx, left.waits)
	}
	for key, targets := range left.temporary {
		if err == nil {
			err = c.stored.edit(becauseItLeft(ctx), editCommand{Service: key, Mode: Replace, Targets: targets})
		}
	}
	// These come last, since a node that is not upgraded keeps them out of the log.
	if err == nil && len(left.expired) > 0 {
		err = c.stored.expireEdits(ctx, left.expired)
	}
	for _, key := range left.services {
		if err == nil {
			err = c.stored.cleanService(ctx, key)
		}
	}
	return err
}

func becauseItLeft(ctx context.Context) context.Context {
	return durable.Because(ctx, "instance-left", message.Detail{})
}

func becauseItIsOver(ctx context.Context) context.Context {
	return durable.Because(ctx, "ended", message.NewDetail("naming.drain-over"))
}

func cleaned(key catalog.ServiceKey) timeline.Event {
	return serviceEvent(timeline.ServiceRemoved, key, "empty", message.NewDetail("naming.service-empty"))
}
