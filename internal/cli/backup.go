package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// stallTimeout is how long a download may bring nothing, as when the node's machine died.
const stallTimeout = 2 * time.Minute

type backupCmd struct {
	File      string `arg:"" help:"File to write, or - for standard output."`
	Overwrite bool   `help:"Replace the file if it exists, once the new backup is whole."`
	ops.BackupRequest
	remote
}

func (*backupCmd) Help() string {
	return "The file holds all configs, password hashes and signing keys. It is encrypted only if the node has a data key, " +
		"which restoring it then needs. It takes an administrator."
}

func (c *backupCmd) Run(ctx context.Context, t *terminal) error {
	if err := c.checkTarget(t); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body, err := open(ctx, &c.remote, ops.DownloadBackup, c.BackupRequest)
	if errors.Is(err, cluster.ErrStale) {
		return fmt.Errorf("%w: ask another node, or add --allow-stale", err)
	} else if err != nil {
		return err
	}
	defer body.Close()
	stalled := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the download stalled")) })
	defer stalled.Stop()
	download := io.TeeReader(body, timerReset{stalled})

	var m backup.Manifest
	if c.File == "-" {
		m, err = backup.Verify(ctx, io.TeeReader(download, t.out), backup.Keys{})
		t = &terminal{out: t.err, err: t.err}
	} else {
		m, err = backup.Save(ctx, c.File, backup.Keys{}, func(w io.Writer) error {
			defer stalled.Stop()
			_, err := io.Copy(w, download)
			return err
		})
	}
	switch {
	case err != nil:
		return fmt.Errorf("no backup was saved: %w", err)
	case c.JSON:
		t.json(m)
	default:
		printManifest(t, "saved", m)
	}
	return nil
}

func (c *backupCmd) checkTarget(t *terminal) error {
	if c.File == "-" {
		if _, screen := terminalOf(t.out); screen {
			return errors.New("a backup is not text: name a file, or redirect the output")
		}
		return nil
	}
	switch info, err := os.Lstat(c.File); {
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file: name one, or use - for standard output", c.File)
	case err == nil && !c.Overwrite:
		return fmt.Errorf("%s exists: choose another name, or add --overwrite", c.File)
	}
	return nil
}

// timerReset restarts a timer whenever it is written to.
type timerReset struct{ timer *time.Timer }

func (h timerReset) Write(p []byte) (int, error) {
	h.timer.Reset(stallTimeout)
	return len(p), nil
}

func printManifest(t *terminal, verb string, m backup.Manifest) {
	t.printf("%s the backup of cluster %s, taken on %s at %s, up to log entry %d", verb, m.Cluster, m.Node, m.Time, m.Index)
	if m.DataKey != "" {
		t.printf("it is sealed with the data key %s", m.DataKey)
	}
	if !m.Fresh {
		t.warnf("that node was out of touch with the leader, so the backup may lack the latest writes")
	}
}

type restoreCmd struct {
	File    string `arg:"" help:"Backup to read, or - for standard input."`
	DataDir string `placeholder:"DIR" help:"Data directory to make. It must be absent or empty."`
	DryRun  bool   `help:"Only check that the file is whole, and that it opens."`
	identityFlag
	JSON bool `help:"Print JSON."`
}

func (*restoreCmd) Help() string {
	return "Restore onto one node only. It founds a new cluster, which other nodes join with empty data directories. " +
		"ROLLCALL_DATA_KEY opens a sealed backup, and seals the new directory."
}

// Validate is called by kong.
func (c *restoreCmd) Validate() error {
	if c.DataDir == "" && !c.DryRun {
		return errors.New("name the directory to restore into with --data-dir")
	}
	return nil
}

func (c *restoreCmd) Run(ctx context.Context, t *terminal) error {
	keys, err := c.backupKeys()
	if err != nil {
		return err
	}
	in, err := t.open(c.File)
	if err != nil {
		return err
	}
	defer in.Close()
	var result struct {
		Backup   backup.Manifest    `json:"backup"`
		Restored raftstore.Recovery `json:"restored,omitzero"`
	}
	if c.DryRun {
		result.Backup, err = backup.Read(ctx, in, keys, func(string, string, []byte) error { return nil })
	} else {
		result.Backup, result.Restored, err = backup.Restore(ctx, in, keys, c.DataDir)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot restore %s: %w", c.File, err)
	case c.JSON:
		t.json(result)
	case c.DryRun:
		printManifest(t, "checked", result.Backup)
	default:
		printManifest(t, "restored", result.Backup)
		t.printf("%s now holds the only member of a new cluster, %s", c.DataDir, result.Restored.Cluster)
		t.printf("stop the old nodes, start this one, and then any others with empty data directories")
		t.printf("users, rights and tokens are as they were then: repeat any revocation made since")
	}
	return nil
}
