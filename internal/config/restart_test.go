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
	require.NoError(t, failure(ops.PublishConfig.Do(t.Context(), n.Ops(), operator, ops.Publication{Key: cart, Content: "1"})))
	n.Restart()
	configs, first := n.Ops(), auth.Caller{Client: auth.Client{IP: "127.0.0.9", ConnID: "the first to return"}}
	defer configs.ConnectConfigs(first.ConnID, push.Waiting(t.Context(), func(context.Context, listen.Watch) error { return nil }))()
	require.NoError(t, failure(ops.ListenToConfigs.Do(t.Context(), configs, first, ops.ConfigWatches{Watches: []listen.Watch{{Key: cart, MD5: config.MD5([]byte("1"))}}})))
	status, err := ops.ConfigStatus.Do(t.Context(), configs, operator, ops.ConfigWait{ConfigName: ops.NameConfig(cart)})
	require.NoError(t, err)
	require.False(t, status.Done)
	status, err = ops.ConfigStatus.Do(t.Context(), configs, operator, ops.ConfigWait{ConfigName: ops.NameConfig(cart), Wait: ops.Duration{Duration: 10 * reconnect}})
	require.NoError(t, err)
	require.True(t, status.Done)
}
