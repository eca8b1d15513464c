package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configExportCmd struct {
	File    string `arg:"" help:"Zip archive to write."`
	Pattern string `arg:"" optional:"" help:"Only dataIds like this, in which * is any text."`
	someConfigs
}

func (c *configExportCmd) Run(ctx context.Context, t *terminal) error {
	list, err := do(ctx, &c.remote, ops.ListConfigs, ops.ConfigListing{ConfigSelection: c.selection(c.Pattern), Limit: 1})
	if err != nil {
		return err
	}
	if list.Total == 0 {
		return fmt.Errorf("no config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
	}
	body, err := open(ctx, &c.remote, ops.ExportConfigs, c.selection(c.Pattern))
	if err != nil {
		return err
	}
	defer body.Close()
	held, err := c.save(body)
	if err != nil {
		return fmt.Errorf("%s was not written: %w", c.File, err)
	}
	if c.JSON {
		t.json(map[string]any{"configs": len(held.Changes), "lost": append([]archive.Ignored{}, held.Lost...)})
		return nil
	}
	t.printf("wrote %s of %s/%s to %s", counted(len(held.Changes), "config"), c.Namespace, c.Group, c.File)
	for _, entry := range held.Lost {
		t.warnf("%s: %s", entry.Name, entry.Reason)
	}
	return nil
}

// save touches the file only once the download has been read back whole.
func (c *configExportCmd) save(body io.Reader) (held archive.Contents, err error) {
	dir := filepath.Dir(c.File)
	info, err := os.Lstat(c.File)
	special := err == nil && !info.Mode().IsRegular() // A link, a pipe or a device is written to, and not replaced.
	if special {
		dir = os.TempDir()
	}
	partial, err := os.CreateTemp(dir, filepath.Base(c.File)+".*.partial")
	if err != nil {
		return held, err
	}
	defer os.Remove(partial.Name())
	size, err := io.Copy(partial, body)
	if err == nil {
		held, err = archive.Inspect(partial, size, c.Namespace)
	}
	if err == nil && special {
		return held, errors.Join(writeInto(c.File, io.NewSectionReader(partial, 0, size)), partial.Close())
	}
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return held, err
	}
	return held, os.Rename(partial.Name(), c.File)
}

func writeInto(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
