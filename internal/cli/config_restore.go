package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configRestoreCmd struct {
	DataID     string         `arg:"" optional:"" help:"The config's dataId. With --from-backup, leave it out for a whole namespace."`
	Body       editor.Restore `embed:""`
	Namespace  string         `short:"n" help:"Namespace (default: public, but a whole namespace must be named)."`
	Group      string         `short:"g" help:"Group (default: DEFAULT_GROUP, or for a whole namespace all)."`
	FromBackup string         `placeholder:"FILE" help:"Take the configs from this backup, or from standard input for -."`
	identityFlag
	stageFlags
	remote
}

// Validate is called by kong.
func (c *configRestoreCmd) Validate() error {
	switch {
	case c.FromBackup == "" && c.DataID == "":
		return errors.New("name the config to restore, or give --from-backup")
	case c.FromBackup == "":
		return nil
	case c.DataID == "" && c.Namespace == "":
		return errors.New("name the namespace to restore with -n, or one config")
	case c.Body.Version != 0 || c.Body.Base != nil || c.stage() != nil:
		return errors.New("--from-backup takes no version, no --base and no staging flags")
	case c.Body.Prune && c.DataID != "":
		return errors.New("with --from-backup, --prune is for a whole namespace or group")
	}
	return nil
}

func (c *configRestoreCmd) key() config.Key {
	return config.Key{Namespace: cmp.Or(c.Namespace, config.DefaultNamespace), Group: cmp.Or(c.Group, config.DefaultGroup), DataID: c.DataID}
}

func (c *configRestoreCmd) Run(ctx context.Context, t *terminal) error {
	if c.FromBackup == "" {
		c.Body.Stage = c.stage()
		return show(ctx, t, &c.remote, ops.RestoreConfig, ops.ForConfig(c.key(), c.Body), t.printOutcome)
	}
	req, m, err := c.readBackup(ctx, t)
	if err != nil {
		return fmt.Errorf("cannot restore from %s: %w", c.FromBackup, err)
	}
	return show(ctx, t, &c.remote, ops.RecoverConfigs, req, func(done editor.Transferred) {
		printManifest(t, "checked", m)
		if req.DryRun {
			t.printDryRun(done.Plan)
		} else {
			t.printPlan(done.Plan)
			t.printf("\ndone: %s written or deleted", english.Plural(len(done.Written), "config was", "configs were"))
		}
	})
}

// readBackup verifies the backup and packs the configs that were asked for, so nothing else of it is sent.
func (c *configRestoreCmd) readBackup(ctx context.Context, t *terminal) (req ops.ConfigRecovery, m backup.Manifest, err error) {
	keys, err := c.backupKeys()
	if err != nil {
		return req, m, err
	}
	in, err := t.open(c.FromBackup)
	if err != nil {
		return req, m, err
	}
	defer in.Close()
	file, err := rereadable(in)
	if err != nil {
		return req, m, err
	}
	records := func(visit func(bucket, key string, value []byte) error) (err error) {
		m, err = backup.Read(ctx, io.NewSectionReader(file, 0, 1<<62), keys, visit)
		return err
	}
	saved, err := config.ReadSaved(records, c.key().Namespace)
	if err != nil {
		return req, m, err
	}
	configs, err := c.choose(records, saved)
	if err != nil {
		return req, m, err
	}
	req.Recovery = editor.Recovery{
		Namespace: saved.ID, Group: c.Group, Whole: c.DataID == "", Prune: c.Body.Prune, Review: c.Body.Review,
		Message: cmp.Or(c.Body.Message, "restore from the backup of "+m.Time.Format(time.RFC3339)),
	}
	if !saved.Implicit {
		req.Name, req.Description = saved.Name, saved.Description
	}
	req.RawBody, err = packSaved(records, configs)
	return req, m, err
}

// rereadable keeps in memory what comes through a pipe, as it may have been decrypted for this.
func rereadable(in io.Reader) (io.ReaderAt, error) {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, nil
		}
	}
	const longestPiped = 2 << 30
	content, err := io.ReadAll(io.LimitReader(in, longestPiped))
	if int64(len(content)) == longestPiped {
		return nil, errors.New("a backup of 2 GiB or more must be a file")
	}
	return bytes.NewReader(content), err
}

// choose returns the configs that were asked for. A manifest brings its release.
func (c *configRestoreCmd) choose(records config.Records, saved config.Saved) ([]*config.Config, error) {
	key, named := c.key(), map[string]config.Digest{c.DataID: {}}
	pick := func() []*config.Config {
		return slices.DeleteFunc(slices.Clone(saved.All), func(s *config.Config) bool {
			if c.DataID == "" {
				return c.Group != "" && s.Group != c.Group
			}
			_, found := named[s.DataID]
			return !found || s.Group != key.Group
		})
	}
	configs := pick()
	switch {
	case !slices.ContainsFunc(configs, func(s *config.Config) bool { return s.Main != nil }):
		return nil, c.notSaved(saved)
	case c.DataID == "":
		return configs, nil
	}
	err := config.ReadSavedContent(records, configs, func(_ *config.Config, doc config.Document) error {
		if manifest, ok := config.ParseManifest(doc.Content); ok {
			maps.Copy(named, manifest.Configs)
		}
		return nil
	})
	return pick(), err
}

func (c *configRestoreCmd) notSaved(saved config.Saved) error {
	if c.DataID == "" {
		return fmt.Errorf("it has no config in %s/%s", saved.ID, cmp.Or(c.Group, "*"))
	}
	if i := slices.IndexFunc(saved.All, func(s *config.Config) bool { return s.DataID == c.DataID && s.Main != nil }); i >= 0 {
		return fmt.Errorf("it has no config %s, but one of that name with --group %s", c.key(), saved.All[i].Group)
	}
	return fmt.Errorf("it has no config %s", c.key())
}

func packSaved(records config.Records, configs []*config.Config) ([]byte, error) {
	var zipped bytes.Buffer
	w := archive.NewWriter(&zipped, archive.Typed)
	err := config.ReadSavedContent(records, configs, w.Add)
	for _, c := range configs {
		if c.Main == nil {
			err = cmp.Or(err, w.Add(c, config.Document{}))
		}
	}
	err = cmp.Or(err, w.Close())
	return zipped.Bytes(), err
}
