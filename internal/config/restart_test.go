package config_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
)

func TestANodeThatRestartedDoesNotVouchForItsListeners(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	require.NoError(t, failure(n.Ops().Configs.Publish(t.Context(), operator, ops.PublishConfig{Key: cart, Content: "1"})))
	n.Restart()
	configs, first := n.Ops().Configs, auth.Caller{Client: auth.Client{IP: "127.0.0.9", ConnID: "the first to return"}}
	defer configs.Connect(first.ConnID, push.Waiting(t.Context(), func(context.Context, listen.Watch) error { return nil }))()
	require.NoError(t, failure(configs.Listen(t.Context(), first, ops.ListenConfigs{Watches: []listen.Watch{{Key: cart, MD5: config.MD5([]byte("1"))}}})))
	status, err := configs.Status(t.Context(), operator, ops.ConfigStatusQuery{Key: cart})
	require.NoError(t, err)
	require.False(t, status.Done)
	status, err = configs.Status(t.Context(), operator, ops.ConfigStatusQuery{Key: cart, Wait: 10 * reconnect})
	require.NoError(t, err)
	require.True(t, status.Done)
}
