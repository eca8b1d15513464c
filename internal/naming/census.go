package naming

import (
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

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
func ProcessBehind(by ephemeral.Publisher, beats bool) Process {
	if beats {
		return Process(by.IP)
	}
	return Process(by.Session)
}

// SubscribedBy returns the services that some processes follow on this node.
func (s *Subscribers) SubscribedBy(processes map[Process]bool) []catalog.ServiceKey {
	var keys timeslice.List[catalog.ServiceKey]
	s.walk(func() {
		for t := range s.eachTopic() {
			for sub := range s.subsOf(t) {
				if processes[ProcessOf(*sub.client)] {
					keys.Add(t.key)
					break
				}
			}
		}
	})
	return keys.Slice()
}

// Lag is how many subscribers of a service leave a push unanswered, and the
// longest time for which one has.
type Lag struct {
	Service     catalog.ServiceKey `json:"service"`
	Subscribers int                `json:"subscribers"`
	Longest     time.Duration      `json:"longest"`
}

// Lags returns the services that have slow subscribers on this node.
func (s *Subscribers) Lags() []Lag { return collect(s, s.lags) }

func (s *Subscribers) lags(yield func(Lag) bool) {
	for t := range s.eachTopic() {
		if t.behind == 0 {
			continue
		}
		lag := Lag{Service: t.key}
		for sub := range s.subsOf(t) {
			if behind := s.now.Ran - sub.staleAt; sub.stale && behind > SlowAfter && sub.pushedTo() {
				lag.Subscribers, lag.Longest = lag.Subscribers+1, max(lag.Longest, behind)
			}
		}
		if lag.Subscribers > 0 && !yield(lag) {
			return
		}
	}
}

// PushDelays returns how many pushes of this node were acknowledged since it
// started, and the seconds that they took in all.
func (s *Subscribers) PushDelays() (pushes uint64, seconds float64) {
	var metric dto.Metric
	_ = s.pushDelay.Write(&metric) // A histogram's Write cannot fail.
	return metric.GetHistogram().GetSampleCount(), metric.GetHistogram().GetSampleSum()
}
