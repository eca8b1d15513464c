package cli

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configCmd struct {
	Get     configGetCmd     `cmd:"" help:"Print a config, byte for byte."`
	Put     configPutCmd     `cmd:"" help:"Check a config's syntax, and publish or stage it."`
	List    configListCmd    `cmd:"" help:"List configs, or the deleted ones."`
	Delete  configDeleteCmd  `cmd:"" help:"Delete a config. Its history stays."`
	History configHistoryCmd `cmd:"" help:"List the versions of a config."`
	Purge   configPurgeCmd   `cmd:"" help:"Erase a version or a history for good, also from the nodes' files."`
	Diff    configDiffCmd    `cmd:"" help:"Compare two versions of a config."`
	Restore configRestoreCmd `cmd:"" help:"Publish an earlier version, a deleted config, a whole release or what a backup has again."`
	Status  configStatusCmd  `cmd:"" help:"Show which listener has which version, and how that is known."`
	Rollout configRolloutCmd `cmd:"" help:"Show, promote or abort a staged change."`
	Apply   configApplyCmd   `cmd:"" help:"Publish the files of a directory or a tree in one step, or check them."`
	Pull    configPullCmd    `cmd:"" help:"Write the configs of a release, or a tree of all, into a directory."`
	Copy    configCopyCmd    `cmd:"" help:"Copy configs to another namespace, keeping what that has."`
	Export  configExportCmd  `cmd:"" help:"Write configs into a zip archive, as Nacos does."`
	Import  configImportCmd  `cmd:"" help:"Import a zip archive of configs."`
}

type configGetCmd struct{ request[ops.ConfigAt] }

func (c *configGetCmd) Run(ctx context.Context, t *terminal) error {
	doc, err := report(ctx, t, &c.remote, ops.GetConfig, c.In, func(doc config.Document) { t.content([]byte(doc.Content)) })
	if err == nil && doc.Op == config.Deleted {
		return fmt.Errorf("version %d of %s is its deletion, and has no content", doc.Number, c.In.DataID)
	}
	return err
}

type configPutCmd struct {
	ops.ConfigRequest[editor.Put]
	File string `arg:"" optional:"" default:"-" help:"File with the content, or - for standard input."`
	stageFlags
	remote
}

func (c *configPutCmd) Run(ctx context.Context, t *terminal) error {
	content, err := readText(t, c.File)
	if err != nil {
		return err
	}
	c.Body.Content, c.Body.Stage = content, c.stage()
	return show(ctx, t, &c.remote, ops.PutConfig, c.ConfigRequest, t.printOutcome)
}

// longestInput is above what a node takes in one request.
const longestInput = 256 << 20

func readInput(t *terminal, name string) ([]byte, error) {
	input, err := t.open(name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	content, err := io.ReadAll(io.LimitReader(input, longestInput+1))
	if len(content) > longestInput {
		return nil, fmt.Errorf("%s is longer than %d bytes", name, longestInput)
	}
	return content, err
}

// readText refuses what JSON would alter on its way to the node.
func readText(t *terminal, name string) (string, error) {
	content, err := readInput(t, name)
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%s is not UTF-8 text, which SDKs cannot receive unchanged: convert it to UTF-8", name)
	}
	return string(content), err
}

// someConfigs has the flags that select configs of one namespace.
type someConfigs struct {
	Namespace string `short:"n" default:"public" help:"Namespace."`
	Group     string `short:"g" default:"DEFAULT_GROUP" help:"Group, in which * is any text."`
	App       string `help:"Only the configs of this application."`
	remote
}

func (c *someConfigs) selection(pattern string) ops.ConfigSelection {
	return ops.ConfigSelection{Namespace: c.Namespace, Group: c.Group, DataID: pattern, App: c.App}
}

type configListCmd struct {
	Pattern  string `arg:"" optional:"" help:"Only dataIds like this, in which * is any text."`
	Contains string `placeholder:"TEXT" xor:"content" help:"Only configs whose content holds this."`
	Deleted  bool   `xor:"content" help:"List the deleted configs, which config restore brings back."`
	someConfigs
}

func (c *configListCmd) Run(ctx context.Context, t *terminal) error {
	if c.Deleted {
		return c.listDeleted(ctx, t)
	}
	return show(ctx, t, &c.remote, ops.ListConfigs, ops.ConfigListing{ConfigSelection: c.selection(c.Pattern), Contains: c.Contains}, func(list ops.ConfigList) {
		var rows [][]any
		for _, v := range list.Configs {
			rows = append(rows, []any{v.Group, v.DataID, v.Type, v.Number, v.Size, v.Time, strings.Join(v.Grays, ","), secretWord(v.Version)})
		}
		t.table("GROUP\tDATAID\tTYPE\tVERSION\tBYTES\tWRITTEN\tGRAY\tSECRET", rows)
		if list.Total == 0 {
			t.warnf("no config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
		}
	})
}

func secretWord(v config.Version) string {
	if v.Secret {
		return "secret"
	}
	return ""
}

func (c *configListCmd) listDeleted(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListDeletedConfigs, ops.DeletedListing{ConfigSelection: c.selection(c.Pattern)}, func(list ops.DeletedList) {
		var rows [][]any
		for _, v := range list.Configs {
			rows = append(rows, []any{v.Group, v.DataID, v.Type, v.Time, v.User, v.IP, v.Message})
		}
		t.table("GROUP\tDATAID\tTYPE\tDELETED\tUSER\tFROM\tMESSAGE", rows)
		if list.Total == 0 {
			t.warnf("no deleted config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
		}
	})
}

type configDeleteCmd struct{ request[ops.ConfigRemoval] }

func (c *configDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.DeleteConfig, c.In, func(done ops.Planned) {
		if c.In.DryRun {
			t.printDryRun(done.Plan)
		} else {
			t.printf("deleted %s", c.In.DataID)
		}
	})
}

type configHistoryCmd struct{ request[ops.ConfigName] }

func (c *configHistoryCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ConfigHistory, c.In, func(history []config.Version) {
		var rows [][]any
		for _, v := range history {
			rows = append(rows, []any{v.Number, v.Time, v.Op, v.Gray, v.Size, v.User, v.IP, v.Message})
		}
		t.table("VERSION\tTIME\tCHANGE\tGRAY\tBYTES\tUSER\tFROM\tMESSAGE", rows)
	})
}

type configDiffCmd struct{ request[ops.ConfigSpan] }

func (c *configDiffCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.DiffConfig, c.In, func(diff editor.Diff) { t.content([]byte(diff.Diff)) })
}

type configPurgeCmd struct{ request[ops.ConfigPurge] }

func (*configPurgeCmd) Help() string {
	return "The versions that are served stay. The others can no longer be compared or restored, and each node removes their bytes from its files. Earlier backups keep them."
}

func (c *configPurgeCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.PurgeConfigs, c.In, func(p config.Purged) {
		verb := "erased"
		if c.In.DryRun {
			verb = "would erase"
			t.printPlan(p.Plan)
			defer t.printHowToApply(p.Plan)
		} else {
			t.printWarnings(p.Plan)
		}
		t.printf("%s %s of %s, %s", verb, counted(p.Versions, "version"), counted(p.Configs, "config"), humanize.IBytes(uint64(p.Bytes)))
		t.warnOfUnwiped(p.Pending)
	})
}

func (t *terminal) warnOfUnwiped(nodes []string) {
	if len(nodes) > 0 {
		t.warnf("the bytes may still be in the files of %s, until each has caught up", strings.Join(nodes, ", "))
	}
}

// stageFlags are those of every command that can begin a rollout.
type stageFlags struct{ rollout.Stage }

// stage returns nil unless a staging flag was given. The node refuses flags
// that select nobody, so that a mistake never publishes to everyone.
func (f stageFlags) stage() *rollout.Stage {
	if reflect.ValueOf(f.Stage).IsZero() {
		return nil
	}
	return &f.Stage
}

func (t *terminal) printOutcome(outcome editor.Outcome) {
	if outcome.DryRun {
		t.printPlan(outcome.Plan)
		defer t.printHowToApply(outcome.Plan)
	} else {
		t.printWarnings(outcome.Plan)
	}
	if len(outcome.Changes) == 0 {
		t.printf("nothing has changed")
		return
	}
	would := ""
	if outcome.DryRun {
		would = "would be "
	}
	for _, change := range outcome.Changes {
		what := string(change.Op)
		if outcome.Target != nil {
			what = "staged"
		}
		t.printf("%s %s%s as version %d", change.DataID, would, what, change.Version)
	}
	if target := outcome.Target; target != nil {
		t.printf("%d of %s %s", len(target.Matching), counted(target.Listeners, "listener"), english.PluralWord(target.Listeners, "matches", "match"))
		for _, client := range target.Matching {
			t.printf("  %s", client)
		}
	}
}
