package node_test

import (
	"archive/zip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const formType = "application/x-www-form-urlencoded"

func zipOf(t *testing.T, sizes ...int) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for i, size := range sizes {
		file, err := archive.Create(fmt.Sprintf("G/%d.txt", i))
		require.NoError(t, err)
		_, err = io.WriteString(file, strings.Repeat("x", size))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.String()
}

func TestSizesAndCountsAreRefusedJustPastTheirLimits(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) {
		s.MaxConfigSize, s.MaxImportSize, s.MaxImportConfigs, s.MaxListeners = 1000, 2500, 4, 2
		s.MaxArchiveSize, s.MaxArchiveConfigs = 2500, 4
		s.MaxMetadataSize, s.MaxBatchInstances, s.MaxSubscriptions = 100, 3, 2
	})
	ctx, v := t.Context(), visitor{t: t, node: n}
	c := v.dial(nacostest.Options{})
	overHTTP := func(line, body, contentType string) error {
		if status, answer := v.ask(line, body, "Content-Type", contentType); status != http.StatusOK {
			return fmt.Errorf("%d %s", status, answer)
		}
		return nil
	}
	load := func(sizes ...int) error {
		return overHTTP("POST /api/v1/configs/import?policy=overwrite", zipOf(t, sizes...), "application/zip")
	}
	repeat := func(count int, do func(c *nacostest.Conn, name string) error) (err error) {
		c := v.dial(nacostest.Options{})
		for i := 0; i < count && err == nil; i++ {
			err = do(c, fmt.Sprint("name", i))
		}
		return err
	}
	for name, limit := range map[string]struct {
		at  int
		try func(int) error
	}{
		"config over gRPC": {1000, func(size int) error { return c.Publish(ctx, "a", "a"+strings.Repeat("\x00", size-1)) }},
		"config over HTTP": {1000, func(size int) error {
			return overHTTP("POST /nacos/v1/cs/configs?dataId=a&group=G", "content="+url.QueryEscape(strings.Repeat("%", size)), formType)
		}},
		"unpacked zip":     {2500, func(size int) error { return load(1000, 1000, size-2000) }},
		"configs in a zip": {4, func(count int) error { return load([]int{1, 1, 1, 1, 1}[:count]...) }},
		"metadata": {100, func(size int) error {
			instance := wire.NewInstance("127.0.0.9", 1)
			instance.Metadata = map[string]string{"k": strings.Repeat("v", size-1)}
			return c.Register(ctx, "s", instance)
		}},
		"batch": {3, func(count int) error {
			instances := make([]wire.Instance, count)
			for i := range instances {
				instances[i] = wire.NewInstance("127.0.0.9", i+1)
			}
			return c.RegisterBatch(ctx, "s", instances...)
		}},
		"listeners": {2, func(count int) error {
			return repeat(count, func(c *nacostest.Conn, name string) error { _, err := c.Listen(ctx, name, ""); return err })
		}},
		"subscriptions": {2, func(count int) error {
			return repeat(count, func(c *nacostest.Conn, name string) error { _, err := c.Subscribe(ctx, name); return err })
		}},
		"registrations": {2, func(count int) error {
			return repeat(count, func(c *nacostest.Conn, name string) error {
				return c.Register(ctx, name, wire.NewInstance("127.0.0.9", 1))
			})
		}},
	} {
		require.NoError(t, limit.try(limit.at), name)
		err := limit.try(limit.at + 1)
		require.ErrorContains(t, err, "limit", name)
		require.Regexp(t, fmt.Sprintf(`\b%d\b`, limit.at), err.Error(), name)
	}
}

func TestRequestRateIsSharedByTheProtocols(t *testing.T) {
	t.Parallel()
	v := visitor{t: t, node: nodetest.Start(t, func(s *node.Settings) { s.MaxRequestRate = 1 })}
	c := v.dial(nacostest.Options{})
	require.Eventually(t, func() bool {
		_, _ = c.Query(t.Context(), "cart")
		status, answer := v.ask("GET /nacos/v1/ns/instance/list?serviceName=cart", "")
		return status == http.StatusTooManyRequests && strings.Contains(answer, "--max-request-rate")
	}, time.Minute, time.Millisecond)
	require.Eventually(t, func() bool {
		_, err := c.Query(t.Context(), "cart")
		return err != nil && strings.Contains(err.Error(), "--max-request-rate")
	}, time.Minute, time.Millisecond)
	status, _ := v.ask("GET /nacos/v1/console/health/readiness", "")
	require.Equal(t, http.StatusOK, status)
}

func TestConnectionsAndUploadsAreLimited(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) { s.MaxConnections, s.MaxUploadMemory, s.HeaderTimeout = 1, 100<<10, time.Hour })
	v := visitor{t: t, node: n}
	v.dial(nacostest.Options{})
	_, err := nacostest.Dial(t.Context(), n.GRPCAddress(), nacostest.Options{})
	require.ErrorContains(t, err, "limit of 1 connections")

	status, answer := v.ask("POST /nacos/v1/cs/configs?dataId=a&group=G", "content="+strings.Repeat("x", 110<<10), "Content-Type", formType)
	require.Equal(t, http.StatusTooManyRequests, status)
	require.Contains(t, answer, "--max-upload-memory")
}

func TestSlowAndIdleClientsAreDropped(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) {
		s.HeaderTimeout, s.BodyTimeout, s.IdleTimeout = 100*time.Millisecond, 200*time.Millisecond, 100*time.Millisecond
	})
	for _, sent := range []string{
		"",
		"GET /metrics HTTP/1.1\r\nHost: local",
		"POST /nacos/v1/cs/configs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf",
		"PUT /api/v1/namespaces HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf",
		"GET /nacos/v1/console/health/liveness HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		conn, err := net.Dial("tcp", n.HTTPAddress())
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(50*time.Second)))
		_, _ = io.WriteString(conn, sent)
		_, err = io.ReadAll(conn)
		require.NotContains(t, fmt.Sprint(err), "timeout", "%q", sent)
		require.NoError(t, conn.Close())
	}
}
