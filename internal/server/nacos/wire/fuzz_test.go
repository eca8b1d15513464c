package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzInstance checks that whatever instance decodes can be sent on unchanged.
func FuzzInstance(f *testing.F) {
	f.Add([]byte(`{"ip":"127.0.0.1","port":1,"weight":1e2,"metadata":{"n":1.5,"b":true,"none":null,"s":"\u0000"}}`))
	f.Add([]byte(`{"metadata":{"a":{}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Instance
		if Unmarshal(data, &first) != nil {
			return
		}
		encoded := MustMarshal(first)
		require.NoError(t, Unmarshal(encoded, &second))
		require.Equal(t, string(encoded), string(MustMarshal(second)))
	})
}
