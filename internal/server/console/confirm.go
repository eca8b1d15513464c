package console

import (
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// shownItems is how many of the things that an action affects are named.
const shownItems = 50

// A confirmation says what an action will affect, before it is taken.
type confirmation struct {
	Title, Button string
	// Effects are sentences, and Warning one that stands out.
	Effects []string
	Warning string
	// Plan is the result of the operation with c.dryRun(). The action passes c.asPlanned().
	Plan *plan.Plan
	// Version is that of the thing that is shown, which the form sends back.
	Version string
	// Basis is the fingerprint of what an action without a plan or a version rests on.
	Basis  string
	Items  []item
	Fields []field
	// Harmless is set for an action that takes nothing away.
	Harmless bool
	Back     string
}

// An item is one thing that is affected.
type item struct{ Name, Note string }

// A field is a checkbox, a choice if it has Options, or else a line of text.
type field struct {
	Name, Label string
	Checkbox    bool
	Options     []option
}

type option struct{ Value, Label string }

// confirmed adds an action whose GET shows a confirmation, and whose POST to
// the same URL takes it. A stale plan or basis leads to the confirmation again.
func (s *Server) confirmed(path string, access ops.Access, ask func(*call) (confirmation, error), do handler) {
	show := func(c *call, stale bool) error {
		q, err := ask(c)
		return c.page(err, "confirm", q.Title, view{
			"Ask": q, "Items": head(q.Items, shownItems), "More": max(0, len(q.Items)-shownItems),
			"Plan": c.layOut(q.Plan), "Stale": stale, "Form": c.r.PostForm,
		})
	}
	s.handle("GET "+path, access, func(c *call) error { return show(c, false) })
	s.handle("POST "+path, access, func(c *call) error {
		if c.r.PostForm.Has("showSecrets") {
			return show(c, false)
		}
		err := c.stillOnBasis(ask)
		if err == nil {
			err = do(c)
		}
		if errors.Is(err, plan.ErrStale) {
			return show(c, true)
		}
		return c.orRequested(err)
	})
}

// stillOnBasis returns plan.ErrStale if the confirmation now rests on something else than when it was shown.
func (c *call) stillOnBasis(ask func(*call) (confirmation, error)) error {
	shown := c.r.PostFormValue("basis")
	if shown == "" {
		return nil
	}
	q, err := ask(c)
	if err == nil && q.Basis != shown {
		return plan.ErrStale
	}
	return err
}

func itemsOf(names []string) (items []item) {
	for _, name := range names {
		items = append(items, item{Name: name})
	}
	return items
}

// durations offers a choice of them, the first being the usual one.
func (c *call) durations(choices ...time.Duration) (options []option) {
	for _, d := range choices {
		options = append(options, option{Value: d.String(), Label: c.texts[c.lang].duration(d)})
	}
	return options
}
