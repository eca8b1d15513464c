package naming

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/registry"
	"github.com/rollcall-registry/rollcall/internal/roll"
)

// Tallies counts the instances of every service, in no order.
func (s *Service) Tallies() []registry.Tally {
	s.lock()
	defer s.unlock()
	return slices.Collect(s.catalog.Tallies())
}

// A Process is what registrations and subscriptions have in common when one
// program made them: its connection or, over HTTP, only its address.
type Process string

// ProcessOf names the process behind a subscription.
func ProcessOf(c auth.Client) Process {
	if c.ConnID == "" {
		return Process(c.IP)
	}
	return Process(c.ConnID)
}

// ProcessBehind names the process behind a registration.
func ProcessBehind(by roll.Publisher, beats bool) Process {
	if beats {
		return Process(by.IP)
	}
	return Process(by.Session)
}

// PublishedBy returns the claims of some processes, on any node.
func (s *Service) PublishedBy(processes map[Process]bool) []roll.Status {
	s.lock()
	defer s.unlock()
	return s.roll.PublishedBy(func(by roll.Publisher, beats bool) bool { return processes[ProcessBehind(by, beats)] })
}

// SubscribedBy returns the services that some processes follow on this node.
func (s *Service) SubscribedBy(processes map[Process]bool) (keys []registry.ServiceKey) {
	s.lock()
	defer s.unlock()
	for key, t := range s.topics {
		for sub := range t.subs {
			if processes[ProcessOf(*sub.client)] {
				keys = append(keys, key)
				break
			}
		}
	}
	return keys
}

// Lag is how many subscribers of a service leave a push unanswered, and the
// longest time for which one has.
type Lag struct {
	Service     registry.ServiceKey `json:"service"`
	Subscribers int                 `json:"subscribers"`
	Longest     time.Duration       `json:"longest"`
}

// Lags returns the services that have slow subscribers on this node.
func (s *Service) Lags() (lags []Lag) {
	s.lock()
	defer s.unlock()
	for key, t := range s.topics {
		lag := Lag{Service: key}
		for sub := range t.subs {
			if behind := s.now.Ran - sub.staleAt; sub.stale && behind > SlowAfter && sub.via != ViaPoll && sub.via != ViaUDP {
				lag.Subscribers, lag.Longest = lag.Subscribers+1, max(lag.Longest, behind)
			}
		}
		if lag.Subscribers > 0 {
			lags = append(lags, lag)
		}
	}
	return lags
}

// PushDelays returns how many pushes of this node were acknowledged since it
// started, and the seconds that they took in all.
func (s *Service) PushDelays() (pushes uint64, seconds float64) {
	var read dto.Metric
	if histogram, ok := s.metrics.pushDelay.(prometheus.Metric); ok {
		_ = histogram.Write(&read) // A histogram's Write cannot fail.
	}
	return read.GetHistogram().GetSampleCount(), read.GetHistogram().GetSampleSum()
}
