package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

// files are the client's snapshots and failover files. They only ever help, so
// trouble with one is logged and fails no call.
type files struct {
	// dir is empty on a system without a cache directory. Every path is then
	// empty too, and names a file that never exists.
	dir, namespace string
	log            *slog.Logger
}

func newFiles(opts Options) files {
	f := files{dir: opts.Dir, namespace: cmp.Or(opts.Namespace, "public"), log: opts.Logger}
	if f.dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			f.log.Warn("no snapshots are kept: set Options.Dir", "error", err)
			return f
		}
		f.dir = filepath.Join(cache, "rollcall", escape(opts.Servers[0]))
	}
	return f
}

func (f files) path(kind, group, name string) string {
	if f.dir == "" {
		return ""
	}
	return filepath.Join(f.dir, kind, escape(f.namespace), escape(group), escape(name))
}

// escape makes any name one element of a path.
func escape(name string) string {
	if rest, dotted := strings.CutPrefix(name, "."); dotted {
		return "%2E" + url.QueryEscape(rest)
	}
	return url.QueryEscape(name)
}

// load reads a file that is no older than maxAge, unless that is 0.
func (f files) load(path string, maxAge time.Duration) (content []byte, found bool) {
	info, err := os.Stat(path)
	if err == nil && maxAge > 0 && time.Since(info.ModTime()) > maxAge {
		f.remove(path)
		return nil, false
	}
	if err == nil {
		content, err = os.ReadFile(path)
	}
	f.check(err)
	return content, err == nil
}

// save replaces a file in one step. Only its owner can read it.
func (f files) save(path string, content []byte) {
	if path == "" {
		return
	}
	f.check(os.MkdirAll(filepath.Dir(path), 0o700))
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		f.check(err)
		return
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		f.check(err)
		f.remove(temp.Name())
		f.remove(path) // It is out of date, and would be taken for current.
	}
}

// touch notes that the server has just confirmed a snapshot.
func (f files) touch(path string) { f.check(os.Chtimes(path, time.Time{}, time.Now())) }

func (f files) remove(path string) { f.check(os.Remove(path)) }

func (f files) check(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.log.Warn("cannot use a snapshot", "error", err)
	}
}

const ignoringFailover = "ignoring a failover file"

// FailoverPath names the file that, while it exists and is not empty, is read
// instead of the config, even when the server is healthy. It is taken byte for
// byte, and must be UTF-8 as every config is.
func (c *Client) FailoverPath(key Key) string {
	return c.files.path("failover", key.group(), key.DataID)
}

// failover returns no Content if there is no file, or with the reason why it
// cannot be used.
func (c *Client) failover(key Key) (Config, error) {
	path := c.FailoverPath(key)
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Config{}, nil
	case err != nil:
		return Config{}, err
	case !utf8.Valid(content):
		return Config{}, fmt.Errorf("%s is not UTF-8 text: convert it to UTF-8", path)
	}
	return Config{Content: string(content), Source: FromFailover}, nil
}

// blame adds to an error about a failover file where that is, and what an editor
// may have put in it unseen.
func (w *watch) blame(config Config, err error) error {
	if err == nil || config.Source != FromFailover {
		return err
	}
	file := w.client.FailoverPath(w.key)
	if strings.HasPrefix(config.Content, "\ufeff") {
		file += " (starts with a byte order mark)"
	}
	if strings.Contains(config.Content, "\r\n") {
		file += " (has CRLF line ends)"
	}
	return fmt.Errorf("the failover file %s is not in force: %w", file, err)
}
