package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) newConfig() error {
	return c.pageToCreate(nil, auth.Config, "config-new", c.t("config.new"), view{
		"Key": c.configKey(), "Entry": config.Entry{}, "Code": code{ID: "text", Format: "LF"}, "Types": editorTypes(),
	})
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
	return c.configPage("edit", entry, view{"Code": c.codeOf(entry.Document), "Types": editorTypes()})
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

// A conflict is a version that someone published while the editor was open.
type conflict struct {
	// Theirs has the Number 0 if the config was deleted.
	Theirs config.Version
	Diff   diff
	// Merged is the editor's text with their change in it, if the two do not overlap.
	Merged string
}

func (c *call) publish() error {
	key, base := c.configKey(), c.number("base")
	current, err := c.current(key)
	if err := cmp.Or(c.needChange(key.Resource()), err); err != nil {
		return err
	}
	r, opened, text := newReview(), current.Content, withLineFeeds(c.r.PostFormValue("content"))
	if base != current.Number {
		started, err := c.revision(base)
		if unless(config.ErrNoVersion, err) != nil {
			return err
		}
		r.Conflict = &conflict{Theirs: current.Version, Diff: diffOf(started.Content, current.Content, maxDiffRows)}
		if err == nil && current.Number != 0 {
			r.Conflict.Merged = merge(source(started.Content).text(), source(current.Content).text(), text)
		}
		opened = cmp.Or(started.Content, opened)
	}
	shown, err := c.shownMeta(current)
	if err != nil {
		return err
	}
	put := c.changedMeta(r, shown, current.Meta)
	put.Content, put.NoCheck = source(opened).edited(text), true
	verdict, err := do(c, ops.CheckSyntax, ops.ForConfig(key, put))
	if err != nil {
		return err
	}
	r.Problem = verdict.Problem
	return c.publishReviewed(r, key, current.Number, func(edit editor.Options, _ bool) (editor.Outcome, error) {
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

// changedMeta returns the attributes that the user changed or emptied, and notes them
// in the review. A field that was not touched does not undo another's change.
func (c *call) changedMeta(r *review, shown, old config.Meta) (put editor.Put) {
	// A field of one line has lost the line ends of a value that was not touched.
	inField := func(value string) string {
		return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "").Replace(value))
	}
	changed := func(name, label, untouched, before string) (after string, empty bool) {
		after = c.param(name)
		if !c.r.PostForm.Has(name) || after == inField(untouched) || after == inField(before) {
			return "", false
		}
		r.Notes = append(r.Notes, c.t("review.attribute", c.t(label), cmp.Or(before, "—"), cmp.Or(after, "—")))
		r.dependsOn(name, after)
		return after, after == ""
	}
	put.Type, _ = changed("type", "col.type", "", old.Type)
	put.App, put.Clear.App = changed("app", "col.app", shown.App, old.App)
	put.Description, put.Clear.Description = changed("description", "col.description", shown.Description, old.Description)
	tags, noTags := changed("tags", "col.tags", strings.Join(shown.Tags, ", "), strings.Join(old.Tags, ", "))
	put.Tags = splitList(tags)
	put.Clear.Tags = noTags || tags != "" && len(put.Tags) == 0 // Only commas are left.
	return put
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
