package client_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func exampleClient() (c *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "rollcall-example")
	check(err)
	var settings node.Settings
	check(kong.ApplyDefaults(&settings))
	settings.Listen, settings.DataDir = nodetest.Address(), filepath.Join(dir, "server")
	server, err := node.Start(settings, slog.New(slog.DiscardHandler))
	check(err)
	await(server.Ready)
	c, err = client.New(client.Options{Servers: []string{settings.Listen}, Dir: dir, Timeout: patience})
	check(err)
	return c, func() {
		c.Close()
		check(server.Stop())
		check(os.RemoveAll(dir))
	}
}

func put(c *client.Client, key client.Key, content string) {
	check(c.Publish(context.Background(), key, client.Publication{Content: content}))
}

func await(condition func() bool) {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("the example waited in vain")
		}
	}
}
