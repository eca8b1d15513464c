package editor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
)

// packWork is about what it takes to read and pack a config, in the units of timeslice.
const packWork = 64

// Export selects configs for an archive.
type Export struct {
	config.Filter
	// Layout is archive.Typed unless set.
	Layout archive.Layout
	// OneBatch refuses more than an import through Nacos's API takes.
	OneBatch bool
}

// Export fixes the configs that match and that the caller may read, and returns the
// function that writes them as a zip archive. That holds the content of one at a time.
func (e *Editor) Export(ctx context.Context, who auth.Principal, req Export) (write func(io.Writer) error, packed []config.Key, _ error) {
	if err := e.Store.RequireSync(ctx); err != nil {
		return nil, nil, err
	}
	configs, limits := e.Store.Search(req.Filter, config.ReadableBy(who)), e.Store.Limits()
	if slices.ContainsFunc(configs, func(c *config.Config) bool { return c.Namespace != configs[0].Namespace }) {
		return nil, nil, fault.New(fault.Invalid, "archive.one-namespace")
	}
	if !req.OneBatch {
		limits = limits.ForArchive()
	}
	if err := archive.CheckReadable(configs, limits); err != nil {
		return nil, nil, fault.From(err).With("archive.not-importable", fault.From(err))
	}
	configs = append(configs, e.Store.OnlyGray(req.Filter, config.ReadableBy(who))...)
	secret := e.secretFrom(who, req.Filter)
	for _, c := range configs {
		packed = append(packed, c.Key)
	}
	return func(out io.Writer) error {
		w := archive.NewWriter(out, cmp.Or(req.Layout, archive.Typed))
		for _, c := range secret {
			w.OmitSecret(c.Key)
		}
		for c := range timeslice.Values(configs, packWork) {
			doc, err := e.Store.Read(c.Key, func(*config.Config) *config.Version { return c.Main })
			if err == nil && doc.Content == "" { // The history has lost that version meanwhile.
				doc, err = e.Store.Read(c.Key, config.Main)
				err = cmp.Or(err, doc.Require(who))
			}
			if err == nil || errors.Is(err, config.ErrNotFound) {
				err = cmp.Or(ctx.Err(), w.Add(c, doc))
			}
			if err != nil {
				return err
			}
		}
		return w.Close()
	}, packed, nil
}

// secretFrom returns the configs that match, and that the caller could read if they were not secret.
func (e *Editor) secretFrom(who auth.Principal, filter config.Filter) []*config.Config {
	return e.Store.Search(filter, func(c *config.Config) bool { return isSecretFrom(who, c) })
}

func isSecretFrom(who auth.Principal, c *config.Config) bool {
	return c.Secret() && who.Can(auth.Read, c.Resource()) && !who.Can(auth.Secret, c.Resource())
}

// leftOut warns that a copy lacks some secret configs, if it does.
func leftOut(secret []*config.Config) []message.Message {
	var names []string
	for _, c := range secret {
		names = append(names, c.String())
	}
	if len(names) == 0 {
		return nil
	}
	return []message.Message{message.New("secret.left-out", config.NameSome(names))}
}
