package catalog_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// The stored bytes count in the digest by which nodes compare their state, so
// they must be those of the map that earlier versions wrote.
func TestMetadataIsAMapInAllButSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "a", "b", "\x00", "\b\f\n\x7f", `"\`, "<&>", "\u2028", "区", strings.Repeat("x", 127), strings.Repeat("y", 20_000)}
	text := func() string { return pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))] }
	for range 200 {
		plain := map[string]string{}
		for range random.IntN(6) {
			plain[text()] = text()
		}
		packed := catalog.NewMetadata(plain)
		require.Equal(t, plain, packed.Map())
		name := text()
		want, has := plain[name]
		got, found := packed.Lookup(name)
		require.True(t, got == want && found == has)

		asMap, err := json.Marshal(plain)
		require.NoError(t, err)
		asPacked, err := json.Marshal(packed)
		require.NoError(t, err)
		require.Equal(t, string(asMap), string(asPacked))
		var decoded catalog.Metadata
		require.NoError(t, json.Unmarshal(asMap, &decoded))
		require.True(t, decoded == packed)
	}
}
