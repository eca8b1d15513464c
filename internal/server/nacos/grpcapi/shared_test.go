package grpcapi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestAConnectionWithASecondClientIsRefusedAndKeepsWhatTheFirstRegistered(t *testing.T) {
	const refusal = "several clients share this connection"
	simulate(t, 0, func(t *testing.T, r *rig) {
		ctx, other := t.Context(), wire.NewInstance("127.0.0.2", 80)
		byStream, byAddress := r.provider("cart", nacostest.Options{}), r.provider("orders", nacostest.Options{})
		require.ErrorContains(t, byStream.Share("127.0.0.1").Setup(ctx), refusal)
		require.ErrorContains(t, byStream.Register(ctx, "cart", other), refusal)
		// The second client's stream went to another node.
		require.ErrorContains(t, byAddress.Share("127.0.0.2").Register(ctx, "orders", other), refusal)

		time.Sleep(time.Minute)
		require.Equal(t, map[string]eviction.Cause{"cart": "", "orders": ""}, r.holds())
	})
}
