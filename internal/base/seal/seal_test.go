package seal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
)

func TestKeysThatCannotBeMeantAreRefused(t *testing.T) {
	good := sealtest.Key("a")
	for _, c := range [][3]string{
		{"short", "", "ROLLCALL_DATA_KEY must be"}, {" \n", "", "ROLLCALL_DATA_KEY must be"}, {good + "\n" + good, "", "one line"},
		{good, "short", "ROLLCALL_OLD_DATA_KEY must be"}, {"", good, "give the new key too"},
	} {
		_, err := seal.NewKeys(c[0], c[1])
		require.ErrorContains(t, err, c[2])
	}
	padded, err := seal.NewKeys(" "+good+"\r\n", "")
	require.NoError(t, err)
	require.Equal(t, sealtest.Keys(t, "a", "").ID(), padded.ID())
}

func TestARecordOpensOnlyWhereItBelongsAndWithItsKey(t *testing.T) {
	a, changing, b := sealtest.Keys(t, "a", ""), sealtest.Keys(t, "b", "a"), sealtest.Keys(t, "b", "")
	first, err := a.NewCipher()
	require.NoError(t, err)
	sealed := first.Seal([]byte("pin"), []byte("here"))
	require.NotEqual(t, sealed, first.Seal([]byte("pin"), []byte("here")), "equal records must not look alike")

	for _, keys := range []seal.Keys{{}, b} {
		_, err := keys.Unwrap(first.Wrapped())
		require.ErrorIs(t, err, seal.ErrKey)
		require.ErrorContains(t, err, a.ID())
		require.NotContains(t, err.Error(), strings.Repeat("b", 9))
	}
	c, err := changing.Unwrap(first.Wrapped())
	require.NoError(t, err)
	c, err = changing.Rewrap(c)
	require.NoError(t, err)
	c, err = b.Unwrap(c.Wrapped())
	require.NoError(t, err)

	record, err := c.Open(sealed, []byte("here"))
	require.NoError(t, err)
	require.Equal(t, "pin", string(record))
	_, err = c.Open(sealed, []byte("there"))
	require.Error(t, err)
	_, err = c.Open(sealed[:5], []byte("here"))
	require.Error(t, err)
	record, err = c.Open(c.Seal(nil, nil), nil)
	require.NoError(t, err)
	require.Equal(t, []byte{}, record)
}
