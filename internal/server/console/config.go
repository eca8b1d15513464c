package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// keptHeader names the version of a text that a live page has, and need not be sent again.
const keptHeader = "Console-Kept"

func (c *call) configs() error {
	found, err := do(c, ops.BrowseConfigs, config.Browsing{
		Window: c.window("page"), Namespace: c.param("ns"), Text: c.param("q"), Content: c.param("content"),
	})
	var deleted browse.Page[config.Version]
	if err == nil && c.checked("q") {
		deleted, err = c.deleted()
	}
	return c.pageWithNamespaces(err, "configs", c.t("nav.configs"), view{"List": found, "Pager": c.pager("page", found.Total), "Deleted": deleted.Total})
}

func (c *call) deleted() (browse.Page[config.Version], error) {
	return do(c, ops.BrowseDeletedConfigs, config.Browsing{Window: c.window("page"), Namespace: c.param("ns"), Text: c.param("q")})
}

func (c *call) deletedConfigs() error {
	found, err := c.deleted()
	return c.pageWithNamespaces(err, "configs-deleted", c.t("config.deleted-title"), view{"List": found, "Pager": c.pager("page", found.Total)})
}

// current returns the main version of a config, whose Number is 0 if there is none.
func (c *call) current(key config.Key) (config.Entry, error) {
	entry, err := do(c, ops.ShowConfig, ops.ConfigGray{Key: key})
	return entry, unless(config.ErrNotFound, err)
}

func (c *call) status() (listen.Progress, error) {
	return do(c, ops.ConfigStatus, ops.ConfigWait{ConfigName: ops.NameConfig(c.configKey())})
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
	v["Key"], v["Tab"], v["Entry"], v["MayChange"] = key, tab, entry, c.may.Change(key)
	v["Staged"] = entry.Config.Gray(config.Staged)
	// A page that cannot name the releases is still of use.
	v["Releases"], _ = do(c, ops.ListReleasesOf, ops.NameConfig(key))
	v["Requests"] = c.changesOf(key)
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
	status, err := c.status()
	history, unread := do(c, ops.ListConfigVersions, c.configKey())
	_, isManifest := config.ParseManifest(entry.Content)
	deletion := 0
	if len(history) > 0 && history[0].Op == config.Deleted && history[0].Gray == "" {
		deletion = history[0].Number
	}
	return view{
		"Deletion": deletion,
		"Code":     c.codeOf(entry.Document), "Status": status, "Bar": c.versionBar(status.Listeners),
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
	if err != nil {
		return nil, err
	}
	history, unread := do(c, ops.ListConfigVersions, c.configKey())
	members, err := c.memberDiffs(*before, revision.Document)
	return view{
		"Version": revision.Version, "From": before.Number, "Versions": history, "Members": members,
		"Diff": c.diffOf(*before, revision.Document), "Code": c.codeOf(revision.Document),
	}, cmp.Or(err, unread)
}

// memberDiffs compares the configs of two releases. It is empty unless the versions are manifests.
func (c *call) memberDiffs(from, to config.Document) ([]namedDiff, error) {
	_, was := config.ParseManifest(from.Content)
	if _, is := config.ParseManifest(to.Content); !is || !was && from.Number != 0 {
		return nil, nil
	}
	span := editor.Span{From: from.Number, To: to.Number, ShowSecrets: c.checked("showSecrets")}
	changes, err := do(c, ops.DiffConfig, ops.ConfigSpan{ConfigName: ops.NameConfig(to.Key), Span: span})
	return parseDiffs(changes.Diff), unless(config.ErrNoVersion, err)
}

func (c *call) restore() error {
	key := c.configKey()
	entry, err := c.current(key)
	if err := cmp.Or(c.needChange(key.Resource()), err); err != nil {
		return err
	}
	r := &review{Conflict: c.conflictWith(entry.Version), Back: c.link("/config/history", key)}
	_, r.Prune = config.ParseManifest(entry.Content)
	return c.publishReviewed(r, key, entry.Number, func(edit editor.Options) (editor.Outcome, error) {
		// What is overwritten is in the plan, and the review asks about it.
		return do(c, ops.RestoreConfig, ops.ForConfig(key, editor.Restore{Options: edit, Version: c.number("version"), Overwrite: true, Prune: c.checked("prune")}))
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
	for _, entry := range entries {
		err = cmp.Or(err, c.needChange(entry.Resource()))
	}
	if err != nil {
		return confirmation{}, err
	}
	deletion, err := do(c, ops.DeleteConfigs, ops.ConfigsRemoval{IDs: c.selectedIDs(), Review: c.dryRun()})
	return confirmation{
		Title: c.t("config.delete-ask", len(entries)), Button: c.t("action.delete"), Back: c.link("/configs", "ns", c.param("ns")),
		Effects: []string{c.t("config.delete-effect"), c.t("config.delete-history")}, Plan: deletion.Plan,
	}, err
}

func (c *call) deleteConfigs() error {
	err := change(c, ops.DeleteConfigs, ops.ConfigsRemoval{IDs: c.selectedIDs(), Message: c.param("message"), Review: c.asPlanned()})
	return c.done(err, "done.configs-deleted", c.link("/configs", "ns", c.param("ns")))
}

func (c *call) askDeleteGray() (confirmation, error) {
	key := c.configKey()
	deletion, err := c.removeGray(c.dryRun())
	return confirmation{
		Title: c.t("gray.delete-ask", c.param("gray"), key.DataID), Button: c.t("action.delete"), Back: c.link("/config", key), Plan: deletion.Plan,
	}, cmp.Or(c.needChange(key.Resource()), err)
}

func (c *call) deleteGray() error {
	_, err := c.removeGray(c.asPlanned())
	return c.done(err, "done.deleted", c.link("/config", c.configKey()))
}

func (c *call) removeGray(review plan.Review) (ops.Planned, error) {
	req := ops.ConfigDeletion{ConfigName: ops.NameConfig(c.configKey()), Message: c.param("message"), Beta: c.param("gray") == config.Beta}
	if tag, ok := strings.CutPrefix(c.param("gray"), config.TagGray("")); ok {
		req.Tag = tag
	}
	if !req.Beta && req.Tag == "" { // That would name the main version.
		return ops.Planned{}, config.ErrNoVersion
	}
	return do(c, ops.DeleteConfig, ops.ConfigRemoval{ConfigDeletion: req, Review: review})
}
