package config

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Reports are durable, so that neither a restart nor a change of leader
// forgets a rejection.
const (
	reports     durable.Bucket[Report] = "config.report"
	reportOrder queue                  = "config.report-order"
)

// Outcome is what an application says it did with a config.
type Outcome string

// The outcomes.
const (
	Applied    Outcome = "applied"
	Rejected   Outcome = "rejected"
	Overridden Outcome = "overridden" // A local file takes the place of the server's content.
	Cleared    Outcome = "cleared"    // The last report no longer holds.
)

// Report is the last word of one client on one config.
type Report struct {
	Key     Key      `json:"key"`
	Client  Identity `json:"client"`
	Outcome Outcome  `json:"outcome"`
	MD5     string   `json:"md5,omitempty"`
	Error   string   `json:"error,omitempty"`
	// User is who reported, unless they may change the config anyway. Such a
	// report neither replaces another user's nor speaks for their listener.
	User string `json:"user,omitempty"`

	// The store fills in the rest. Running is the md5 that was last applied.
	Running string    `json:"running,omitempty"`
	Time    time.Time `json:"time"`
	// ID is above the ID of every version that was written before.
	ID uint64 `json:"id"`
	// Index is the place in the log of a report that has a User.
	Index uint64 `json:"index,omitempty"`
	// Rival is a rejection of the same content that this report replaced. Either
	// the process tried again, or another one with its identity disagrees.
	Rival *Report `json:"rival,omitempty"`
}

// SpeaksFor reports whether the report counts for a listener of its Client that
// logged in as user, or for "" did not log in.
func (r Report) SpeaksFor(user string) bool { return r.User == "" || user == "" || r.User == user }

type reportCommand struct {
	Report Report `json:"report"`
	Limit  int    `json:"limit"`
	// KeepRival asks for Report.Rival to be filled in.
	KeepRival bool `json:"keepRival,omitempty"`
}

// firstForm leaves out what the kind config.report lacks.
func (c reportCommand) firstForm() (_ reportCommand, differs bool) {
	differs = c.Report.User != "" || c.KeepRival
	c.Report.User, c.KeepRival = "", false
	return c, differs
}

// Report records a report in place of that client's last one. A long error is cut.
func (s *Store) Report(ctx context.Context, r Report) error {
	r.MD5 = strings.ToLower(r.MD5)
	switch r.Outcome {
	case Applied, Rejected:
		if len(r.MD5) != 32 || strings.Trim(r.MD5, "0123456789abcdef") != "" {
			return fault.New(fault.Invalid, "config.bad-md5")
		}
	case Overridden, Cleared:
		r.MD5 = ""
	default:
		return fault.New(fault.Invalid, "config.bad-outcome")
	}
	if err := cmp.Or(r.Key.Validate(), r.Client.Validate()); err != nil {
		return err
	}
	r.Error = clip.Start(r.Error, maxText)
	_, err := s.report(ctx, reportCommand{Report: r, Limit: s.limits.Reports, KeepRival: r.Outcome == Applied})
	if err == nil {
		s.metrics.reports.WithLabelValues(string(r.Outcome)).Inc()
	}
	return err
}

func applyReport(tx durable.Tx, c reportCommand) (none struct{}, err error) {
	t, r := &txn{durable.Steps{Tx: tx}}, c.Report
	path := r.Key.path() + SHA256([]byte(r.Client.String()))
	if r.User != "" {
		path, r.Index = path+"/"+r.User, tx.Index()
	}
	last, _ := reports.Load(&t.Steps, path)
	t.dequeue(reportOrder, last.ID)
	if r.Outcome == Cleared {
		reports.Delete(tx, path)
		return none, t.Err
	}
	r.Time, r.Running = tx.Time(), last.Running
	if r.Outcome != Rejected {
		r.Running = r.MD5
	}
	if c.KeepRival && last.MD5 == r.MD5 {
		r.Rival = last.Rival
		if last.Outcome == Rejected {
			r.Rival = &last
		}
	}
	r.ID = t.enqueue(reportOrder, path, c.Limit, func(old string) { reports.Delete(tx, old) })
	return none, cmp.Or(t.Err, reports.Put(tx, path, r))
}

// Reports returns every client's last report on a config.
func (s *Store) Reports(key Key) ([]Report, error) { return list(s, reports, key.path()) }
