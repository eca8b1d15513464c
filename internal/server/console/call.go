package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

const (
	// scriptHeader marks a request of the console's own script. Another site
	// cannot send it without a preflight, which is never granted.
	scriptHeader = "Console-Script"
	// smallForm bounds what a stranger may send, and what a form holds besides content.
	smallForm = 1 << 20
)

// A call is one request, and what is known of whoever made it.
type call struct {
	*Server
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	query  url.Values
	lang   string
	caller auth.Caller
	// me is nil on a public route, where may must not be asked.
	me  *ops.Identity
	may offers
}

type handler func(*call) error

func (s *Server) serve(access ops.Access, h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{Server: s, w: w, r: r, ctx: r.Context(), query: r.URL.Query(), lang: languageOf(r)}
		c.caller = auth.Caller{Client: httpcaller.Of(r, nil, s.proxies).Client, Credentials: auth.Credentials{Token: c.cookie(sessionCookie)}, Operator: true}
		err := c.admit(access)
		if err == nil {
			err = h(c)
		}
		if err != nil {
			c.fail(err)
		}
	})
}

func (c *call) admit(access ops.Access) error {
	if c.crossSite() {
		return c.errorf(fault.Forbidden, "error.cross-site")
	}
	if access == ops.Public {
		return c.readForm(smallForm)
	}
	me, err := do(c, ops.WhoAmI, ops.None{})
	rights, unknown := do(c, ops.MyRights, ops.None{})
	if err := cmp.Or(err, unknown); err != nil {
		return err
	}
	c.me, c.may = &me, offers{rights}
	if err := c.checkOpener(c.r.Header.Values(openerHeader)); err != nil {
		return err
	}
	if access == ops.Admin && !me.Admin {
		return c.errorf(fault.Forbidden, "error.admin-only")
	}
	// The editor shows a byte as three at most.
	limits := c.ops.ConfigLimits()
	if err := c.readForm(max(3*int64(limits.ContentBytes), limits.ArchiveFileBytes()) + smallForm); err != nil {
		return err
	}
	return c.checkOpener(c.r.PostForm[openerField])
}

// crossSite reports whether another site made the browser ask for a change.
// Over plain HTTP browsers send no Sec-Fetch-Site, and behind a proxy that
// rewrites Host the Origin cannot be compared: then the script's header is the proof.
func (c *call) crossSite() bool {
	return c.origins.Check(c.r) != nil && (c.r.Header.Get("Sec-Fetch-Site") != "" || !c.byScript())
}

func (c *call) byScript() bool { return c.r.Header.Get(scriptHeader) != "" }

// readForm keeps uploads in memory, so no config is left in a temporary file.
func (c *call) readForm(limit int64) error {
	if c.r.Method != http.MethodPost {
		return nil
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, limit)
	err := c.r.ParseForm()
	if err == nil {
		err = c.r.ParseMultipartForm(limit)
	}
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil || errors.Is(err, http.ErrNotMultipart):
		return nil
	case overLimit || errors.Is(err, multipart.ErrMessageTooLarge):
		return c.errorf(fault.TooLarge, "error.form-size", humanize.IBytes(uint64(limit)))
	case fault.KindOf(err) == fault.Throttled:
		return err
	default:
		return c.errorf(fault.Invalid, "error.form")
	}
}

// do carries out an operation for the user.
func do[In, Out any](c *call, op ops.Operation[In, Out], in In) (Out, error) {
	return op.Do(c.ctx, c.ops, c.caller, in)
}

// change is do for a caller who needs no result.
func change[In, Out any](c *call, op ops.Operation[In, Out], in In) error {
	_, err := do(c, op, in)
	return err
}

// unless returns err, or nil if that is the expected one.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// say words one of the server's messages in the caller's language.
func (c *call) say(m message.Source) string { return c.texts[c.lang].Render(m) }

// t returns a message in the caller's language.
func (c *call) t(key string, args ...any) string { return c.texts[c.lang].Format(key, args...) }

// errorf returns an error of the console's own, in the caller's language.
func (c *call) errorf(kind fault.Kind, key string, args ...any) error {
	return fault.Errorf(kind, "%s", c.t(key, args...))
}

// done ends a change by leading to a page, which shows the message once.
func (c *call) done(err error, message, location string) error {
	if err != nil {
		return err
	}
	if message != "" {
		c.setCookie(flashCookie, message, time.Minute)
	}
	c.w.Header().Set("Location", location)
	if c.byScript() { // fetch would follow a redirect by itself.
		c.w.WriteHeader(http.StatusNoContent)
	} else {
		c.w.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

// download answers with a file that no browser shows or runs.
func (c *call) download(name string, content []byte) {
	header := c.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	_, _ = c.w.Write(content) // Nobody is left to tell of an error.
}

func (c *call) fail(err error) {
	f := fault.From(err)
	if f.Kind == fault.Unauthenticated && c.r.Method == http.MethodGet && !c.byScript() {
		_ = c.done(nil, "", c.link("/login", "next", c.here()))
		return
	}
	title := c.texts[c.lang].word("fault", f.Kind)
	status := httpcaller.StatusOf(f.Kind)
	if c.byScript() {
		err = c.write(status, "failure", view{"Title": title, "Detail": c.say(f), "OtherUser": errors.Is(f, errOtherUser)})
	} else {
		err = c.pageWithStatus(status, "error", title, view{"Detail": c.say(f)})
	}
	if err != nil {
		http.Error(c.w, f.Message, status)
	}
}

// into is a step of together that keeps what get returns.
func into[T any](result *T, get func() (T, error)) func() error {
	return func() (err error) {
		*result, err = get()
		return err
	}
}

// fetch is a step of together that keeps the result of an operation.
func fetch[In, Out any](c *call, result *Out, op ops.Operation[In, Out], in In) func() error {
	return into(result, func() (Out, error) { return do(c, op, in) })
}

// together runs steps at the same time, since a node that is down delays each
// question to the cluster by seconds. It returns the first error. A step's panic
// is passed to the caller, where it ends the request and not the node.
func together(steps ...func() error) error {
	var group errgroup.Group
	panics := make(chan string, len(steps))
	for _, step := range steps {
		group.Go(func() error {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
				}
			}()
			return step()
		})
	}
	err := group.Wait()
	if len(panics) > 0 {
		panic(<-panics)
	}
	return err
}
