package client

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Key names a config, and says how it may be kept on this machine.
type Key struct {
	DataID string
	// Group defaults to DEFAULT_GROUP.
	Group string
	// NoSnapshot keeps the content off the disk, as for a secret.
	NoSnapshot bool
	// MaxAge, unless 0, is how long after the server last confirmed it a snapshot
	// may still be read.
	MaxAge time.Duration
}

func (k Key) group() string { return cmp.Or(k.Group, defaultGroup) }

// Source is where a config's content came from.
type Source string

// The sources, in the order in which a read tries them.
const (
	FromFailover Source = "failover"
	FromServer   Source = "server"
	FromSnapshot Source = "snapshot"
)

// Config is the content of a config, byte for byte.
type Config struct {
	// Content is empty only if a watched config does not exist. That of a config
	// named cipher-aes-* has been decrypted, as Nacos's AES plug-in would do it.
	Content string
	Source  Source
	// ciphertext and dataKey are what Content was decrypted from, if anything.
	ciphertext, dataKey string
}

func newConfig(key Key, stored, dataKey string, source Source) Config {
	if text, opened := aesplugin.Decrypt(key.DataID, dataKey, []byte(stored)); opened {
		return Config{Content: string(text), Source: source, ciphertext: stored, dataKey: dataKey}
	}
	return Config{Content: stored, Source: source}
}

// saved is the content of a snapshot: what was encrypted stays so, after a line with its key.
func (c Config) saved() string {
	if c.dataKey != "" {
		return c.dataKey + "\n" + c.ciphertext
	}
	return c.Content
}

// MD5 is what servers know the content by.
func (c Config) MD5() string {
	if c.Content == "" {
		return ""
	}
	sum := md5.Sum([]byte(cmp.Or(c.ciphertext, c.Content)))
	return hex.EncodeToString(sum[:])
}

func (c *Client) snapshotPath(key Key) string {
	return c.files.path("snapshots", key.group(), key.DataID)
}

func (c *Client) wireConfig(key Key) wire.Config {
	return wire.Config{DataID: key.DataID, Group: key.group(), Tenant: c.opts.Namespace}
}

// Get reads a config from its failover file, else from the server, else from
// its snapshot. ErrRefused and ErrNotFound never fall back, and remove the snapshot.
func (c *Client) Get(ctx context.Context, key Key) (Config, error) {
	if config, err := c.failover(key); err != nil {
		c.opts.Logger.Warn(ignoringFailover, "error", err)
	} else if config.Content != "" {
		return config, nil
	}
	config, err := c.fetch(ctx, key)
	if err == nil || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrClosed) {
		return config, err
	}
	if config, found := c.snapshot(key); found {
		return config, nil
	}
	return Config{}, err
}

func (c *Client) snapshot(key Key) (Config, bool) {
	content, _ := c.files.load(c.snapshotPath(key), key.MaxAge)
	dataKey, ciphertext, _ := strings.Cut(string(content), "\n")
	config := newConfig(key, ciphertext, dataKey, FromSnapshot)
	if config.dataKey == "" {
		config.Content = string(content)
	}
	return config, len(content) > 0 && !key.NoSnapshot
}

// fetch asks the server, and makes the snapshot agree with its answer.
func (c *Client) fetch(ctx context.Context, key Key) (Config, error) {
	var reply wire.ConfigQueryResponse
	err := c.call(ctx, wire.TypeConfigQuery, wire.ConfigRequest{Config: c.wireConfig(key)}, &reply)
	config := newConfig(key, reply.Content, *cmp.Or(reply.EncryptedDataKey, new("")), FromServer)
	if err == nil || key.NoSnapshot || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		c.confirm(key, config.saved())
	}
	if err != nil {
		return Config{Source: FromServer}, fmt.Errorf("read %s: %w", key.DataID, err)
	}
	return config, nil
}

// confirm makes the snapshot what the server has just vouched for, which may be
// nothing. The file may have expired meanwhile, or been another process's.
func (c *Client) confirm(key Key, content string) {
	path := c.snapshotPath(key)
	if key.NoSnapshot || content == "" {
		c.files.remove(path)
	} else if saved, _ := c.files.load(path, 0); string(saved) == content {
		c.files.touch(path)
	} else {
		c.files.save(path, []byte(content))
	}
}

// Publication is a new version of a config.
type Publication struct {
	Content string
	// Type is text, json, yaml, toml, xml, html or properties.
	Type string
	// IfMD5, if set, refuses to replace any content but the one with this MD5.
	IfMD5 string
}

// Publish stores a config. That means that the server took it, not that any
// process runs it.
func (c *Client) Publish(ctx context.Context, key Key, p Publication) error {
	if !utf8.ValidString(p.Content) {
		return fmt.Errorf("publish %s: the content is not UTF-8", key.DataID)
	}
	return c.call(ctx, wire.TypeConfigPublish, wire.ConfigPublishRequest{
		Config: c.wireConfig(key), Content: p.Content, CasMD5: p.IfMD5, AdditionMap: wire.StringMap{"type": p.Type},
	}, nil)
}

// Delete removes a config. It succeeds if there is none.
func (c *Client) Delete(ctx context.Context, key Key) error {
	return c.call(ctx, wire.TypeConfigRemove, wire.ConfigRequest{Config: c.wireConfig(key)}, nil)
}
