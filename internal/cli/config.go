package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configCmd struct {
	Get     configGetCmd     `cmd:"" help:"Print a config, byte for byte."`
	Put     configPutCmd     `cmd:"" help:"Check a config's syntax, and publish or stage it."`
	List    configListCmd    `cmd:"" help:"List configs."`
	Delete  configDeleteCmd  `cmd:"" help:"Delete a config. Its history stays."`
	History configHistoryCmd `cmd:"" help:"List the versions of a config."`
	Purge   configPurgeCmd   `cmd:"" help:"Erase history for good, and free its space."`
	Diff    configDiffCmd    `cmd:"" help:"Compare two versions of a config."`
	Restore configRestoreCmd `cmd:"" help:"Publish an earlier version, a deleted config or a whole release again."`
	Status  configStatusCmd  `cmd:"" help:"Show which listener has which version, and how that is known."`
	Rollout configRolloutCmd `cmd:"" help:"Show, promote or abort a staged change."`
	Apply   configApplyCmd   `cmd:"" help:"Publish the files of a directory as one release."`
	Pull    configPullCmd    `cmd:"" help:"Write the configs of a release into a directory."`
	Export  configExportCmd  `cmd:"" help:"Write configs into a zip archive, as Nacos does."`
	Import  configImportCmd  `cmd:"" help:"Import a zip archive of configs, all or nothing."`
}

// oneConfig has the arguments of every command on one config. A command embeds it.
type oneConfig struct {
	DataID string `arg:"" name:"dataId" help:"Name of the config."`
	scope
	remote
}

func (c *oneConfig) query(pairs ...string) url.Values {
	return c.scope.query(append(pairs, "dataId", c.DataID)...)
}

type configGetCmd struct {
	oneConfig
	At int `placeholder:"VERSION" help:"Print this version from the history."`
}

func (c *configGetCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "GET /config", query: c.query("version", strconv.Itoa(c.At))}
	doc, err := show(ctx, t, &c.remote, req, func(doc config.Document) { t.content([]byte(doc.Content)) })
	if err == nil && doc.Op == config.Deleted {
		return fmt.Errorf("version %d of %s is its deletion, and has no content", doc.Number, c.DataID)
	}
	return err
}

type configPutCmd struct {
	oneConfig
	File        string `arg:"" optional:"" default:"-" help:"File with the content, or - for standard input."`
	Type        string `help:"text, json, yaml, toml, xml, properties or html. As before unless given; for a new config, from the dataId's ending."`
	App         string `help:"Application that owns the config."`
	Description string `help:"What the config is for."`
	NoCheck     bool   `help:"Do not check the syntax."`
	editFlags
}

func (c *configPutCmd) Run(ctx context.Context, t *terminal) error {
	content, err := readText(t, c.File)
	if err != nil {
		return err
	}
	return c.send(ctx, t, &c.remote, request{route: "PUT /config", query: c.query()}, map[string]any{
		"content": content, "type": c.Type, "app": c.App, "description": c.Description, "noCheck": c.NoCheck,
	})
}

// longestInput is above what a node takes in one request.
const longestInput = 256 << 20

// readInput reads a file, or for "-" standard input.
func readInput(t *terminal, name string) ([]byte, error) {
	input := t.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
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

func (c *someConfigs) query(pairs ...string) url.Values {
	return query(append(pairs, "namespace", c.Namespace, "group", c.Group, "app", c.App)...)
}

type configListCmd struct {
	Pattern  string `arg:"" optional:"" help:"Only dataIds like this, in which * is any text."`
	Contains string `placeholder:"TEXT" help:"Only configs whose content holds this."`
	someConfigs
}

func (c *configListCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "GET /configs", query: c.query("dataId", c.Pattern, "contains", c.Contains)}
	_, err := show(ctx, t, &c.remote, req, func(list ops.ConfigList) {
		var rows [][]any
		for _, v := range list.Configs {
			rows = append(rows, []any{v.Group, v.DataID, v.Type, v.Number, v.Size, v.Time, strings.Join(v.Grays, ",")})
		}
		t.table("GROUP\tDATAID\tTYPE\tVERSION\tBYTES\tWRITTEN\tGRAY", rows)
		if list.Total == 0 {
			t.warnf("no config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
		}
	})
	return err
}

type configDeleteCmd struct {
	oneConfig
	Message string `short:"m" help:"Why, for the history."`
	Beta    bool   `xor:"gray" help:"Delete only the beta version."`
	Tag     string `xor:"gray" help:"Delete only the version for this tag."`
}

func (c *configDeleteCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "DELETE /config", query: c.query("message", c.Message, "beta", strconv.FormatBool(c.Beta), "tag", c.Tag)}
	_, err := show(ctx, t, &c.remote, req, func(struct{}) { t.printf("deleted %s", c.DataID) })
	return err
}

type configHistoryCmd struct{ oneConfig }

func (c *configHistoryCmd) Run(ctx context.Context, t *terminal) error {
	_, err := show(ctx, t, &c.remote, request{route: "GET /config/history", query: c.query()}, func(history []config.Version) {
		var rows [][]any
		for _, v := range history {
			rows = append(rows, []any{v.Number, v.Time, v.Op, v.Gray, v.Size, v.User, v.IP, v.Message})
		}
		t.table("VERSION\tTIME\tCHANGE\tGRAY\tBYTES\tUSER\tFROM\tMESSAGE", rows)
	})
	return err
}

type configDiffCmd struct {
	oneConfig
	From int `arg:"" optional:"" help:"Older version. Unless given, the one that the newer replaced."`
	To   int `arg:"" optional:"" help:"Newer version. Unless given, the staged one or else the current one."`
}

func (c *configDiffCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "GET /config/diff", query: c.query("from", strconv.Itoa(c.From), "to", strconv.Itoa(c.To))}
	_, err := show(ctx, t, &c.remote, req, func(diff ops.ConfigDiff) { t.content([]byte(diff.Diff)) })
	return err
}

type configRestoreCmd struct {
	oneConfig
	Version   int  `arg:"" optional:"" help:"Version from the history. May be left out for a deleted config."`
	Overwrite bool `help:"For a release: replace configs that were changed outside it."`
	editFlags
}

func (c *configRestoreCmd) Run(ctx context.Context, t *terminal) error {
	return c.send(ctx, t, &c.remote, request{route: "POST /config/restore", query: c.query()}, withSwitch(map[string]any{"version": c.Version}, "overwrite", c.Overwrite))
}
