package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
)

// A view is the data of a template. Every page also has Me, May, Query and Title.
type view map[string]any

func (s *Server) parseTemplates() map[string]*template.Template {
	pages := map[string]*template.Template{}
	for lang, t := range s.texts {
		funcs := template.FuncMap{
			"t": t.Format, "say": t.Render, "word": t.word, "duration": t.duration, "link": s.link,
			"count":      func(n int) string { return humanize.Comma(int64(n)) },
			"size":       func(n int) string { return humanize.IBytes(uint64(n)) },
			"join":       strings.Join,
			"list":       func(items ...string) []string { return items },
			"view":       newView,
			"json":       indentedJSON,
			"tone":       tone,
			"app":        inspect.AppOrAddress,
			"service":    serviceOf,
			"config":     configOf,
			"has":        slices.Contains[[]string],
			"percent":    percent[int],
			"stateOf":    stateOf,
			"recordKind": t.recordKind,
		}
		pages[lang] = template.Must(template.New("").Option("missingkey=error").Funcs(funcs).ParseFS(files, "templates/*.html"))
	}
	return pages
}

// newView lets a template pass pairs of a name and a value to another.
func newView(pairs ...any) view {
	v := view{}
	for pair := range slices.Chunk(pairs, 2) {
		v[fmt.Sprint(pair[0])] = pair[1]
	}
	return v
}

func indentedJSON(metadata map[string]string) (string, error) {
	if len(metadata) == 0 {
		return "", nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The template escapes.
	encoder.SetIndent("", "  ")
	err := encoder.Encode(metadata)
	return text.String(), err
}

// tone is the colour of one of the server's words.
func tone(word any) string {
	switch fmt.Sprint(word) {
	case "serving", "healthy", "registered", "hold-ended", "undrained", "peer-back", "current", "applied", "holds", "fetched",
		"promoted", "approved", "ready", "yes", "created":
		return "good"
	case "held", "pending", "notified", "paused", "overridden", "starting", "stopping", "unsettled", "freeze", "node-paused", "subscriber-lost", "unknown":
		return "warn"
	case "unhealthy", "lagging", "rejected", "down", "damaged", "damage", "no", "peer-lost", "deleted", "config-deleted", "glass-broken", "forced":
		return "bad"
	case "drained", "weightless", "running", "rollout", "config-published", "change-request", "updated", "staged", "leader":
		return "info"
	default:
		return "plain"
	}
}

// sectionOf names the entry of the menu that a path belongs to.
func sectionOf(path string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch first = strings.TrimSuffix(first, "s"); first {
	case "":
		return "overview"
	case "instance", "explain":
		return "service"
	case "quota":
		return "namespace"
	case "role", "observed", "sso", "key":
		return "user"
	default:
		return first
	}
}

// page answers with a template inside the frame, unless reading its data ended in err.
func (c *call) page(err error, name, title string, v view) error {
	if err != nil {
		return err
	}
	return c.pageWithStatus(http.StatusOK, name, title, v)
}

func (c *call) pageWithStatus(status int, name, title string, v view) error {
	v["Me"], v["May"], v["Query"], v["Title"] = c.me, c.may, c.query, title
	if c.byScript() { // A live update needs no frame.
		return c.write(status, name, v)
	}
	var body strings.Builder
	if err := c.pages[c.lang].ExecuteTemplate(&body, name, v); err != nil {
		return err
	}
	var flash string
	if key := c.cookie(flashCookie); strings.HasPrefix(key, "done.") {
		flash = c.flash(key)
		c.setCookie(flashCookie, "", 0)
	}
	return c.write(status, "frame", view{
		"Title": title, "Lang": c.lang, "Theme": c.cookie(themeCookie), "Me": c.me, "Flash": flash, "NoQuorum": !c.ops.HasLeader(),
		"Section": sectionOf(strings.TrimPrefix(c.r.URL.Path, c.prefix)), "Here": c.here(), "OIDC": c.ops.OIDCLoginURL(),
		"Body": template.HTML(body.String()), // It was escaped as it was rendered.
	})
}

// here is the page's own URL, without the prefix.
func (c *call) here() string { return strings.TrimPrefix(c.r.URL.RequestURI(), c.prefix) }

// write sends nothing unless the whole template could be rendered.
func (c *call) write(status int, name string, data any) error {
	var page bytes.Buffer
	if err := c.pages[c.lang].ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.w.WriteHeader(status)
	_, _ = c.w.Write(c.signForms(page.Bytes())) // Nobody is left to tell of an error.
	return nil
}
