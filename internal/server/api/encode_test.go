package api

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/require"
)

func TestAListIsSentAsItWouldBeEncodedWhole(t *testing.T) {
	for _, v := range []any{
		nil, []int(nil), []int{}, []int{1}, []byte("bytes"), json.RawMessage(`{}`), []*int{nil, new(1)}, map[string]int{"a": 1},
		slices.Repeat([]string{"<a>\n"}, sendAt),
	} {
		var want, got bytes.Buffer
		require.NoError(t, huma.DefaultJSONFormat.Marshal(&want, v))
		require.NoError(t, writeJSON(&got, v))
		require.Equal(t, want.String(), got.String())
	}
}
