package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

func (c *call) newConfig() error {
	return c.pageToCreate(nil, auth.Config, "config-new", c.t("config.new"), c.editorView(config.Entry{}))
}

// editorView fills the editor's fields from a version, or with what they have just posted.
func (c *call) editorView(entry config.Entry) view {
	shown := code{Format: "LF"}
	if entry.Number != 0 {
		shown = c.codeOf(entry.Document)
	}
	number := strconv.Itoa(entry.Number)
	fields := url.Values{
		"base": {number}, "opened": {number}, "content": {shown.Text},
		"description": {entry.Description}, "app": {entry.App}, "tags": {strings.Join(entry.Tags, ", ")},
	}
	fields.Set("wasSecret", strconv.FormatBool(entry.Secret))
	if entry.Secret && c.r.Method != http.MethodPost {
		fields.Set("secret", "on")
	}
	maps.Copy(fields, c.r.PostForm)
	return view{
		"Key": c.configKey(), "Entry": entry, "Code": shown, "Types": editorTypes(), "Fields": fields,
		"Posted": c.r.Method == http.MethodPost, "Review": nil, "Failure": nil,
	}
}

// editorAgain shows the editor as it was posted, with a review or a failure.
func (c *call) editorAgain(current config.Entry, part string, shown any) error {
	if c.r.PostForm.Has("dataId") {
		v := c.editorView(config.Entry{})
		v[part] = shown
		return c.pageToCreate(nil, auth.Config, "config-new", c.t("config.new"), v)
	}
	v := c.editorView(current)
	v[part] = shown
	return c.configPage("edit", current, v)
}

func editorTypes() []string {
	return slices.DeleteFunc(config.Types(), func(kind string) bool { return kind == "unset" })
}

func (c *call) editConfig() error {
	key := c.configKey()
	entry, err := c.current(key)
	if err := cmp.Or(err, c.needChange(key.Resource())); err != nil {
		return err
	}
	if entry.Number == 0 {
		return c.done(nil, "", c.link("/configs/new", key))
	}
	return c.configPage("edit", entry, c.editorView(entry))
}

// checkSyntax tells the editor which language to colour, and where the first mistake is.
func (c *call) checkSyntax() error {
	verdict, err := do(c, ops.CheckSyntax, ops.ForConfig(c.configKey(), editor.Put{Type: c.param("type"), Content: withLineFeeds(c.r.PostFormValue("content"))}))
	if err != nil {
		return err
	}
	answer := struct {
		Language string `json:"language"`
		Line     int    `json:"line"`
		Column   int    `json:"column"`
		Message  string `json:"message"`
	}{Language: verdict.Type}
	if m := verdict.Problem; m != nil {
		answer.Line, answer.Column, answer.Message = m.Line, m.Column, c.t("editor.mistake", m.Line, m.Column, m.Message)
	} else if syntax.Knows(verdict.Type) {
		answer.Message = c.t("editor.valid", strings.ToUpper(verdict.Type))
	}
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(answer)
}

// publish loses no text if the form is posted before the script has loaded.
func (c *call) publish() error {
	key := c.configKey()
	current, err := c.current(key)
	if err = cmp.Or(c.needChange(key.Resource()), err); err == nil {
		err = c.publishOver(key, current)
	}
	if err == nil || c.byScript() {
		return err
	}
	f := fault.From(err)
	c.w = failing{c.w, httpcaller.StatusOf(f.Kind)}
	failure := view{"Title": c.texts[c.lang].word("fault", f.Kind), "Detail": c.say(f), "OtherUser": false}
	if c.editorAgain(current, "Failure", failure) != nil {
		return err
	}
	return nil
}

// failing sends a whole page with the status of an error.
type failing struct {
	http.ResponseWriter
	status int
}

func (f failing) WriteHeader(int) { f.ResponseWriter.WriteHeader(f.status) }

func (c *call) publishOver(key config.Key, current config.Entry) error {
	r := &review{Conflict: c.conflictWith(current.Version), page: func(r *review) error { return c.editorAgain(current, "Review", r) }}
	opened, text := current.Content, withLineFeeds(c.r.PostFormValue("content"))
	if r.Conflict != nil && c.number("base") != 0 {
		started, err := c.revision(c.number("base"))
		if unless(config.ErrNoVersion, err) != nil {
			return err
		}
		if err == nil && current.Number != 0 {
			r.Conflict.Diff = c.diffOf(started.Document, current.Document)
			r.Conflict.Merged = merge(source(started.Content).text(), source(current.Content).text(), text)
		}
		opened = cmp.Or(started.Content, opened)
	}
	shown, err := c.shownMeta(current)
	if err != nil {
		return err
	}
	put := c.changedMeta(shown, current.Meta)
	put.Content, put.NoCheck = source(opened).edited(text), true
	verdict, err := do(c, ops.CheckSyntax, ops.ForConfig(key, put))
	if err != nil {
		return err
	}
	r.Problem = verdict.Problem
	return c.publishReviewed(r, key, current.Number, func(edit editor.Options) (editor.Outcome, error) {
		put.Options = edit
		return do(c, ops.PutConfig, ops.ForConfig(key, put))
	})
}

// shownMeta returns the attributes that the editor's fields began with. A merge
// moves the base on, but not them.
func (c *call) shownMeta(current config.Entry) (config.Meta, error) {
	number := c.number("opened")
	if number == 0 || current.Number == 0 {
		return config.Meta{}, nil
	}
	if number == current.Number {
		return current.Meta, nil
	}
	opened, err := c.revision(number)
	if errors.Is(err, config.ErrNoVersion) {
		return current.Meta, nil
	}
	return opened.Meta, err
}

// changedMeta returns the attributes that the user changed or emptied. A field that
// was not touched does not undo another's change.
func (c *call) changedMeta(shown, old config.Meta) (put editor.Put) {
	// A field of one line has lost the line ends of a value that was not touched.
	inField := func(value string) string {
		return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "").Replace(value))
	}
	changed := func(name, untouched, before string) (after string, empty bool) {
		after = c.param(name)
		if !c.r.PostForm.Has(name) || after == inField(untouched) || after == inField(before) {
			return "", false
		}
		return after, after == ""
	}
	put.Type, _ = changed("type", "", old.Type)
	put.App, put.Clear.App = changed("app", shown.App, old.App)
	put.Description, put.Clear.Description = changed("description", shown.Description, old.Description)
	tags, noTags := changed("tags", strings.Join(shown.Tags, ", "), strings.Join(old.Tags, ", "))
	// The form says how the box began. The version that was opened does not, since a mark covers the past too.
	if secret := c.checked("secret"); c.param("wasSecret") == strconv.FormatBool(!secret) {
		put.Secret = &secret
	}
	put.Tags = splitTags(tags, slices.Concat(shown.Tags, old.Tags))
	put.Clear.Tags = noTags || tags != "" && len(put.Tags) == 0 // Only commas are left.
	return put
}

// splitTags splits at commas. A Chinese one splits too, unless it is in a tag that the config has.
func splitTags(text string, known []string) (tags []string) {
	for part := range strings.SplitSeq(text, ",") {
		words := []string{strings.TrimSpace(part)}
		if !slices.Contains(known, words[0]) {
			words = strings.Split(part, "，")
		}
		for _, word := range words {
			if tag := strings.TrimSpace(word); tag != "" {
				tags = append(tags, tag)
			}
		}
	}
	return tags
}

// merge returns base with both changes, or "" if they touch the same lines.
func merge(base, theirs, ours string) string {
	edits, ok := udiff.Merge(udiff.Lines(base, theirs), udiff.Lines(base, ours))
	if !ok {
		return ""
	}
	merged, _ := udiff.Apply(base, edits) // It is "" after an error.
	return merged
}
