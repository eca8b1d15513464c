package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// keptHeader names the version of a text that a live page has, and need not be sent again.
const keptHeader = "Console-Kept"

func (c *call) configs() error {
	found, err := do(c, ops.BrowseConfigs, config.Browsing{
		Window: c.window("page"), Namespace: c.param("ns"), Text: c.param("q"), Content: c.param("content"),
	})
	return c.pageWithNamespaces(err, "configs", c.t("nav.configs"), view{"List": found, "Pager": c.pager("page", found.Total)})
}

// current returns the main version of a config, whose Number is 0 if there is none.
func (c *call) current(key config.Key) (config.Entry, error) {
	entry, err := do(c, ops.ShowConfig, ops.ConfigGray{Key: key})
	return entry, unless(config.ErrNotFound, err)
}

func (c *call) status(key config.Key) (listen.Progress, error) {
	return do(c, ops.ConfigStatus, ops.ConfigWait{ConfigName: ops.NameConfig(key)})
}

// configTab handles one of the tabs of a config, given what that shows beside the main version.
func configTab(tab string, shows func(*call, config.Entry) (view, error)) handler {
	return func(c *call) error {
		entry, err := c.current(c.configKey())
		if err != nil {
			return err
		}
		v, err := shows(c, entry)
		if err != nil {
			return err
		}
		return c.configPage(tab, entry, v)
	}
}

// configPage renders one of the tabs of a config.
func (c *call) configPage(tab string, entry config.Entry, v view) error {
	key := c.configKey()
	v["Key"], v["Tab"], v["Entry"], v["MayChange"] = key, tab, entry, c.mayChange(key.Resource())
	v["Staged"] = entry.Config.Gray(config.Staged)
	return c.page(nil, "config-"+tab, key.DataID, v)
}

// code is the text of a version for the editor or a read-only view.
type code struct{ ID, Text, Language, Format string }

func (c *call) codeOf(doc config.Document) code {
	shown := code{ID: fmt.Sprint("text-", doc.ID), Language: doc.Type, Format: source(doc.Content).format()}
	if !syntax.Knows(doc.Type) && doc.Type != "html" {
		shown.Language = config.TypeOf(doc.DataID)
	}
	if c.r.Header.Get(keptHeader) != shown.ID {
		shown.Text = source(doc.Content).text()
	}
	return shown
}

func (c *call) config(entry config.Entry) (view, error) {
	status, err := c.status(c.configKey())
	history, unread := do(c, ops.ListConfigVersions, c.configKey())
	_, isManifest := config.ParseManifest(entry.Content)
	return view{
		"Code": c.codeOf(entry.Document), "Status": status, "Bar": c.versionBar(status.Listeners),
		"HasHistory": len(history) > 0, "IsManifest": isManifest,
	}, cmp.Or(err, unread)
}

func (c *call) revision(number int) (config.Revision, error) {
	return do(c, ops.GetConfigVersion, ops.ConfigVersion{Key: c.configKey(), Number: number})
}

func (c *call) downloadConfig() error {
	revision, err := c.revision(c.number("version"))
	if err == nil {
		c.download(revision.DataID, []byte(revision.Content))
	}
	return err
}

func (c *call) history(config.Entry) (view, error) {
	history, err := do(c, ops.ListConfigVersions, c.configKey())
	return view{"Versions": pageOf(c, "page", history)}, err
}

// configVersion shows a version, and how it differs from the one that it replaced or from another.
func (c *call) configVersion(config.Entry) (view, error) {
	revision, err := c.revision(c.number("version"))
	before := cmp.Or(revision.Before, &config.Document{})
	if from := c.number("from"); from > 0 {
		other, missing := c.revision(from)
		before, err = &other.Document, cmp.Or(err, missing)
	}
	history, unread := do(c, ops.ListConfigVersions, c.configKey())
	return view{
		"Version": revision.Version, "From": before.Number, "Versions": history,
		"Diff": diffOf(before.Content, revision.Content, maxDiffRows), "Code": c.codeOf(revision.Document),
	}, cmp.Or(err, unread)
}

func (c *call) restore() error {
	key := c.configKey()
	entry, err := c.current(key)
	if err != nil {
		return err
	}
	return c.publishReviewed(newReview(), key, entry.Number, func(edit editor.Options, overwrite bool) (editor.Outcome, error) {
		return do(c, ops.RestoreConfig, ops.ForConfig(key, editor.Restore{Options: edit, Version: c.number("version"), Overwrite: overwrite}))
	})
}

// selectedIDs are the configs that were ticked, which one page holds.
func (c *call) selectedIDs() (ids []uint64) {
	for _, text := range head(c.query["id"], pageSize) {
		if id, err := strconv.ParseUint(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (c *call) selected() ([]config.Entry, error) {
	page, err := do(c, ops.SearchConfigs, config.Query{Filter: config.Filter{IDs: c.selectedIDs()}})
	if err == nil && len(page.Items) == 0 {
		err = config.ErrNothingSelected
	}
	return page.Items, err
}

func (c *call) askDeleteConfigs() (confirmation, error) {
	entries, err := c.selected()
	if err != nil {
		return confirmation{}, err
	}
	q := confirmation{
		Title: c.t("config.delete-ask", len(entries)), Button: c.t("action.delete"), Back: c.link("/configs", "ns", c.param("ns")),
		Effects: []string{c.t("config.delete-effect"), c.t("config.delete-history")}, Items: make([]item, len(entries)),
	}
	var counts []func() error
	for i, entry := range entries {
		if entry.Config.Gray(config.Staged) != nil {
			q.Warning = c.t("config.ends-rollout")
		}
		counts = append(counts, func() error {
			status, err := c.status(entry.Key)
			q.Items[i] = item{Name: entry.String(), Note: strings.TrimSpace(c.t("config.listeners", len(status.Listeners)) + " " + c.uncounted(status))}
			return cmp.Or(c.needChange(entry.Resource()), err)
		})
	}
	return q, together(counts...)
}

func (c *call) askDeleteGray() (confirmation, error) {
	key, gray := c.configKey(), c.param("gray")
	status, err := c.status(key)
	items := listenerItems(status.Listeners, func(l listen.Listener) bool { return l.Gray == gray })
	return confirmation{
		Title: c.t("gray.delete-ask", gray, key.DataID), Button: c.t("action.delete"), Back: c.link("/config", key),
		Effects: []string{c.t("rollout.go-back", len(items))}, Items: items, Warning: c.uncounted(status),
	}, cmp.Or(c.needChange(key.Resource()), err)
}

func (c *call) deleteGray() error {
	key := c.configKey()
	req := ops.ConfigDeletion{ConfigName: ops.NameConfig(key), Beta: c.param("gray") == config.Beta}
	if tag, ok := strings.CutPrefix(c.param("gray"), config.TagGray("")); ok {
		req.Tag = tag
	}
	if !req.Beta && req.Tag == "" { // That would name the main version.
		return config.ErrNoVersion
	}
	if err := c.needChange(key.Resource()); err != nil { // Observe mode would pass it, as an application's call.
		return err
	}
	_, err := do(c, ops.RemoveConfig, req)
	return c.done(err, "done.deleted", c.link("/config", key))
}

func (c *call) askPurge() (confirmation, error) {
	key := c.configKey()
	purged, err := do(c, ops.PurgeConfigs, c.purging(true))
	return confirmation{
		Title: c.t("purge.ask", key.DataID), Button: c.t("purge.button"), Back: c.link("/config/history", key),
		Effects: []string{c.t("purge.effect", purged.Versions), c.t("purge.frees", humanize.IBytes(uint64(purged.Bytes)))},
	}, err
}

func (c *call) purging(dryRun bool) ops.ConfigPurge {
	name := ops.NameConfig(c.configKey())
	return ops.ConfigPurge{Scope: name.Scope, DataID: name.DataID, DryRun: dryRun}
}
