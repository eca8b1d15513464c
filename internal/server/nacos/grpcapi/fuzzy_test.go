package grpcapi

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// A client sends back the keys that it was given, and must be understood.
func FuzzGroupKey(f *testing.F) {
	f.Add("cart.yaml+DEFAULT_GROUP+public")
	f.Add("a%2Bb%252B+%")
	f.Fuzz(func(t *testing.T, text string) {
		key := parseKey(auth.Config, text)
		require.Equal(t, key, parseKey(auth.Config, changeOf(key, "ADD").GroupKey))
	})
}
