package certs_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
)

func edit(t *testing.T, path string, change func(string) string) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(change(string(text))), 0o600))
}

func TestRenewalAppliesOnceBothFilesFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certstest.NewAuthority(t)
		files, renewed := ca.Issue("first", "127.0.0.1"), ca.Issue("second", "127.0.0.1")
		server, err := certs.NewServer(files, slog.New(slog.DiscardHandler), nil)
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go server.Run(ctx)
		served := func() string {
			time.Sleep(3 * time.Second)
			config, err := server.Config("h2").GetConfigForClient(&tls.ClientHelloInfo{})
			require.NoError(t, err)
			return config.Certificates[0].Leaf.Subject.CommonName
		}
		require.NoError(t, os.Rename(renewed.Cert, files.Cert))
		require.Equal(t, "first", served())
		require.NoError(t, os.Rename(renewed.Key, files.Key))
		require.Equal(t, "second", served())
		require.NoError(t, os.Remove(files.CA))
		require.Equal(t, "second", served())
	})
}

func TestFilesSavedOnWindowsAreRead(t *testing.T) {
	files := certstest.NewAuthority(t).Issue("client", "127.0.0.1")
	for _, path := range []string{files.Cert, files.Key, files.CA} {
		edit(t, path, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
	}
	config, err := certs.Client(files)
	require.NoError(t, err)
	require.Equal(t, "client", config.Certificates[0].Leaf.Subject.CommonName)
}

func TestBadFilesAreNamed(t *testing.T) {
	files := certstest.NewAuthority(t).Issue("client", "127.0.0.1")
	_, err := certs.Client(certs.Files{Cert: files.Cert})
	require.ErrorContains(t, err, "together")
	_, err = certs.Client(certs.Files{CA: files.Key})
	require.ErrorContains(t, err, files.Key)
	edit(t, files.Cert, func(text string) string { return text + text[:len(text)/2] })
	_, err = certs.Client(files)
	require.ErrorContains(t, err, "whole PEM certificates")
}
