package naming

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/registry"
	"github.com/rollcall-registry/rollcall/internal/roll"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	tidyEvery = time.Second
	// leftoverLife is how long an empty service stays, and an edit or a drain
	// whose instance left.
	leftoverLife = time.Minute
	// storedLife is the same for a service with a stored record. Nacos drops the
	// service after one minute and its settings after another.
	storedLife = 2 * leftoverLife
)

// leftovers are stored things that nothing needs any more.
type leftovers struct {
	services []registry.ServiceKey
	edits    map[registry.ServiceKey][]registry.Place
	drains   []Drained
}

// A vacancy is an edited place, or a drained address, without an instance.
type vacancy struct {
	service registry.ServiceKey
	place   registry.Place
}

// tidy removes what is left over. Every node tidies its memory and keeps the
// times; the leader alone writes.
func (s *Service) tidy(ctx context.Context) {
	vacant := map[vacancy]time.Duration{}
	clock.Every(ctx, tidyEvery, func() {
		if !s.Ready() {
			return
		}
		leading := s.opts.Log.Leading()
		var left leftovers
		s.walk(func() {
			s.expirePollers()
			s.resumeDenied()
			for t := range s.eachTopic() {
				s.keepAbove(t)
			}
			left.services = s.sweepServices(leading)
			vacant = s.sweepVacancies(vacant, &left)
		})
		if !leading {
			return
		}
		if err := s.removeLeftovers(ctx, left); err != nil {
			s.opts.Logger.Debug("cannot remove leftovers now", "error", err)
		}
	})
}

// sweepServices forgets services that stayed empty, and returns those for which
// that takes a write.
func (s *Service) sweepServices(leading bool) (stored []registry.ServiceKey) {
	for summary := range spending(s, s.catalog.EmptyServices()) {
		switch since, known := s.emptySince[summary.Key]; {
		case !known:
			s.emptySince[summary.Key] = s.now.Ran
		case summary.Stored && s.now.Ran-since >= storedLife:
			stored = append(stored, summary.Key)
		case !summary.Stored && s.now.Ran-since >= leftoverLife:
			s.catalog.Forget(summary.Key)
			if leading {
				s.recordCleaned(summary.Key)
			}
		}
	}
	return stored
}

// sweepVacancies adds the edits and drains that are over to left, and returns
// since when each vacancy has been one.
func (s *Service) sweepVacancies(before map[vacancy]time.Duration, left *leftovers) map[vacancy]time.Duration {
	vacant := map[vacancy]time.Duration{}
	expired := func(v vacancy) bool {
		since, known := before[v]
		if !known {
			since = s.now.Ran
		}
		vacant[v] = since
		return s.now.Ran-since >= leftoverLife
	}
	left.edits = map[registry.ServiceKey][]registry.Place{}
	for key, place := range s.catalog.Edits() {
		if _, listed := s.listingAt(key, place); !listed && expired(vacancy{key, place}) {
			left.edits[key] = append(left.edits[key], place)
		}
		s.spend(1)
	}
	for pair, drain := range s.drains {
		_, inForce := s.roll.Drain(pair.Service, pair.Addr)
		if !inForce || len(s.catalog.At(pair.Service, pair.Addr)) == 0 && expired(vacancy{pair.Service, registry.Place{Addr: pair.Addr}}) {
			left.drains = append(left.drains, Drained{pair, drain})
		}
		s.spend(1)
	}
	return vacant
}

func (s *Service) removeLeftovers(ctx context.Context, left leftovers) error {
	if err := s.spareAwaited(ctx, &left); err != nil {
		return err
	}
	if len(left.drains) > 0 {
		ended, err := s.stored.undrain(ctx, left.drains)
		if err != nil {
			return err
		}
		for _, pair := range ended {
			event := pair.Event(timeline.Undrained, roll.Publisher{})
			event.Cause, event.Detail = "ended", "its time ran out, or the drained process is gone"
			s.opts.Events.Record(event)
		}
	}
	for key, places := range left.edits {
		if err := s.Edit(ctx, key, places, Replace, registry.Edit{}); err != nil {
			return err
		}
	}
	for _, key := range left.services {
		switch err := s.DeleteService(ctx, key); {
		case err == nil:
			s.recordCleaned(key)
		case !errors.Is(err, registry.ErrServiceNotEmpty):
			return err
		}
	}
	return nil
}

func (s *Service) recordCleaned(key registry.ServiceKey) {
	s.opts.Events.Record(timeline.Event{
		Kind: timeline.ServiceRemoved, Cause: "empty", Detail: "it had no instances",
		Namespace: key.Namespace, Group: key.Group, Service: key.Name,
	})
}
