package naming

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// journalEvery keeps the journal under a second behind, its write included.
const journalEvery = 500 * time.Millisecond

// Journal keeps the ephemeral state across a restart.
type Journal interface {
	// Load returns what was last saved, and whether anything ever was.
	Load() (saved ephemeral.News, found bool, err error)
	// Cursors says how far each table has been saved.
	Cursors() []distro.Cursor
	// Save stores the answer to Cursors.
	Save(ephemeral.News) error
}

func (r *replicator) loadJournal() error {
	if r.opts.Journal == nil {
		return nil
	}
	saved, found, err := r.opts.Journal.Load()
	if err != nil {
		return err
	}
	r.update(func() {
		outdated := r.ephemeral.Restore(saved)
		r.hadJournal, r.lostInstances = found, outdated || r.opts.Resumed && !found
		for _, d := range saved.Decisions {
			r.overrides.decisions.add(d)
		}
		r.overrides.adoptDeferred(saved.Deferred)
	})
	return nil
}

func (r *replicator) keepJournal(ctx context.Context) {
	if r.opts.Journal == nil {
		return
	}
	o, failing := r.overrides, false
	save := func() {
		// A journal says that its node once had the data.
		if !r.hadJournal && !r.ready.Load() {
			return
		}
		var news ephemeral.News
		var noted int
		r.walk(func() {
			cursors := r.opts.Journal.Cursors()
			news = r.news(cursors)
			news.Decisions, noted = o.decisions.forJournal(cursors == nil), o.decisions.noted
		})
		err := r.opts.Journal.Save(news)
		if err != nil && !failing {
			r.opts.Logger.Error("cannot save the journal of instances; a restart now would show short lists", "error", err)
		}
		failing = err != nil
		if !failing && len(news.Deferred)+len(news.Decisions) > 0 {
			r.update(func() {
				o.deferred.journaled, o.decisions.journaled = news.Stamp, noted
				r.changed.Send()
			})
		}
	}
	clock.Every(ctx, journalEvery, save)
	save()
}
