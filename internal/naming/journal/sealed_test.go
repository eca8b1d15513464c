package journal

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

func TestAJournalIsSealedByItsFirstSaveUnderAKey(t *testing.T) {
	dir, want := t.TempDir(), row("a-secret-row")
	require.NoError(t, in(dir).Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 1, Records: []record{want}}}}))
	require.NotEmpty(t, sealtest.Holding(t, dir, want.Key))
	for _, names := range [][2]string{{"a", ""}, {"b", "a"}, {"b", ""}} {
		f := In(dir, sealtest.Keys(t, names[0], names[1]), slog.New(slog.DiscardHandler))
		saved, found, err := f.Load()
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, []record{want}, saved.Updates[0].Records)
		require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 1}}}))
		require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, From: 1, Seq: 2, Records: []record{want}}}}))
		require.Empty(t, sealtest.Holding(t, dir, want.Key))
	}
}

func TestAJournalUnderAnotherKeyIsNotTakenForDamaged(t *testing.T) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	news := ephemeral.News{Updates: []table{{Origin: kept, Seq: 1, Records: []record{row("a")}}}}
	require.NoError(t, In(dir, sealtest.Keys(t, "a", ""), quiet).Save(news))
	_, _, err := In(dir, sealtest.Keys(t, "b", ""), quiet).Load()
	require.ErrorIs(t, err, seal.ErrKey)
	saved, found, err := In(dir, sealtest.Keys(t, "b", "a"), quiet).Load()
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, news.Updates[0].Records, saved.Updates[0].Records)
}
