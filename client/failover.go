package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"
)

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
