package listen

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	// overrideLifetime is how long a report of an override holds unless it is
	// repeated: a process that starts again without the file cannot know of it.
	overrideLifetime = 3 * time.Minute
	// rejectionLifetime is how long a rejection counts after its client has
	// stopped listening, as one does that the change made exit.
	rejectionLifetime = 10 * time.Minute
	// verdictTime is how long a version must have been served for a client's silence
	// on it to show that the client no longer reports, as after a change of its code.
	verdictTime = 10 * time.Minute
)

// emptyMD5 is what a report names to speak of a config that does not exist.
var emptyMD5 = config.MD5(nil)

// A judge weighs the evidence on one config.
type judge struct {
	config  *config.Config
	numbers map[string]int             // The newest version with each md5.
	reports map[string][]config.Report // By client, the newest first.
	// settled is the last main version that was replaced after verdictTime or more, if any.
	settled config.Version
}

func (h *Hub) newJudge(key config.Key) (judge, error) {
	j := judge{config: h.store.Lookup(key), numbers: map[string]int{}, reports: map[string][]config.Report{}}
	history, err := h.store.OpenHistory(key)
	if err != nil {
		return j, err
	}
	var main config.Version
	for _, v := range slices.Backward(history) {
		j.numbers[v.MD5] = v.Number
		if v.Gray != "" {
			continue
		}
		if main.MD5 != "" && v.Time.Sub(main.Time) >= verdictTime {
			j.settled = main
		}
		main = v
	}
	delete(j.numbers, "")
	reports, err := h.store.Reports(key)
	slices.SortFunc(reports, func(a, b config.Report) int { return cmp.Compare(b.ID, a.ID) })
	for _, r := range reports {
		client := r.Client.String()
		j.reports[client] = append(j.reports[client], r)
	}
	return j, err
}

// report returns the newest report that counts for a client's listener of one user.
func (j judge) report(client, user string) config.Report {
	for _, r := range j.reports[client] {
		if r.SpeaksFor(user) {
			return r
		}
	}
	return config.Report{}
}

// givesVerdicts reports whether a client with that last report will say what it makes of a new version.
func (j judge) givesVerdicts(r config.Report) bool {
	return (r.Outcome == config.Applied || r.Outcome == config.Rejected) && (r.ID > j.settled.ID || r.MD5 == j.settled.MD5)
}

func (j judge) status(found []Evidence) Status {
	byClient := map[string][]Evidence{}
	for e := range timeslice.Values(found, 1) {
		byClient[e.Client] = append(byClient[e.Client], e)
	}
	s, listening := Status{Listeners: []Listener{}}, map[string][]Listener{}
	var pacer timeslice.Pacer
	for client, evidence := range byClient {
		pacer.Spend(8 * len(evidence))
		listening[client] = j.listeners(evidence)
		s.Listeners = append(s.Listeners, listening[client]...)
	}
	for client, reports := range j.reports {
		for _, r := range reports {
			if time.Since(r.Time) <= rejectionLifetime && !slices.ContainsFunc(listening[client], func(l Listener) bool { return r.SpeaksFor(l.User) }) {
				j.addUnmatched(&s, r, len(listening[client]) > 0)
			}
		}
	}
	if v := j.config.Current(""); v != nil {
		s.Version = v.Number
	}
	slices.Sort(s.Strays)
	timeslice.Sort(s.Listeners, func(a, b Listener) int {
		return cmp.Or(byState(a, b), cmp.Compare(a.Client, b.Client), cmp.Compare(a.User, b.User))
	})
	return s
}

// addUnmatched shows a report that speaks for no listener. If taken is set, its
// client's name is that of another user's listener.
func (j judge) addUnmatched(s *Status, r config.Report, taken bool) {
	e := Evidence{Client: r.Client.String(), User: r.User, Reader: config.Reader{Identity: r.Client}, State: Pending}
	if taken {
		s.Strays = append(s.Strays, e.Client+" of the user "+r.User)
	} else if l := j.weigh(e, nil, r); l.State < Pending {
		s.Listeners = append(s.Listeners, l)
	} else if r.Outcome == config.Applied && r.MD5 == j.config.MD5(l.Reader) {
		s.Strays = append(s.Strays, e.Client)
	}
}

func byState(a, b Listener) int { return cmp.Compare(a.State, b.State) }

// listeners sums up the evidence on one client, for each user as whom it listens.
func (j judge) listeners(evidence []Evidence) (listeners []Listener) {
	byUser := map[string]map[Source][]Listener{}
	reads := slices.DeleteFunc(slices.Clone(evidence), func(e Evidence) bool { return e.Source != Read })
	for _, e := range evidence {
		if e.Source == Read {
			continue
		}
		if byUser[e.User] == nil {
			byUser[e.User] = map[Source][]Listener{}
		}
		byUser[e.User][e.Source] = append(byUser[e.User][e.Source], j.weigh(e, reads, j.report(e.Client, e.User)))
	}
	for _, bySource := range byUser {
		listeners = append(listeners, sumUp(bySource))
	}
	return listeners
}

// sumUp makes one listener of a client's connections, of which there is at least one.
func sumUp(bySource map[Source][]Listener) Listener {
	if open := bySource[Listening]; len(open) > 0 {
		l := slices.MinFunc(open, byState)
		l.Connections = len(open)
		if rival := l.Report.Rival; rival != nil && l.State == Applied && len(open) > 1 && time.Since(rival.Time) <= rejectionLifetime {
			l.State, l.Error, l.Running, l.Report = Rejected, rival.Error, 0, *rival
		}
		return l
	}
	// Answered polls on several nodes are one client that a balancer moved.
	if polled := bySource[Polled]; len(polled) > 0 {
		l := slices.MaxFunc(polled, byState)
		l.Connections = 1
		return l
	}
	return slices.MaxFunc(bySource[Lost], byState)
}

// weigh judges one connection, given the reads of its client and the report that speaks for it.
func (j judge) weigh(e Evidence, reads []Evidence, r config.Report) Listener {
	l := Listener{Reader: e.Reader, Client: e.Client, Agent: e.Agent, User: e.User, Node: e.Node, State: Pending}
	due := ""
	if v := j.config.Serve(e.Reader); v != nil {
		due, l.Version, l.Gray = v.MD5, v.Number, v.Gray
	}
	if e.Expected == due {
		l.State = e.State
	}
	if slices.ContainsFunc(reads, func(read Evidence) bool {
		return read.Expected == due && !read.Time.Before(e.Time) && (read.User == e.User || read.User == "" || e.User == "")
	}) {
		l.State = max(l.State, Fetched)
	}
	l.MaybeCancelled = e.Unacked && l.State < Fetched && strings.HasPrefix(e.Agent, "Nacos-Go-Client")

	number := func(md5 string) int {
		if md5 == due {
			return l.Version
		}
		return j.numbers[md5]
	}
	l.Held, l.Running, l.Report = number(e.Held), number(r.Running), r
	l.GivesVerdicts = due != "" && j.givesVerdicts(r)
	switch {
	case r.Outcome == config.Overridden && time.Since(r.Time) <= overrideLifetime:
		l.State, l.Error = Overridden, r.Error
	case r.Outcome == config.Rejected && r.MD5 == cmp.Or(due, emptyMD5):
		l.State, l.Error = Rejected, r.Error
	case r.Running == due && due != "" && l.State >= Fetched:
		// Without a fetch, the report is that of an earlier or another process.
		l.State = Applied
	}
	return l
}
