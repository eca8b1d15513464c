package journal

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

func TestChangesAreAppendedWhileNoNewFileCanBeMade(t *testing.T) {
	f := in(t.TempDir())
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 1}}}))
	large := row(strings.Repeat("x", leastChanges))
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, From: 1, Seq: 2, Records: []record{large}}}}))
	require.Empty(t, f.Cursors())

	require.NoError(t, os.MkdirAll(f.path()+".new/in-the-way", 0o700))
	require.Error(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 3}}}))
	require.EqualValues(t, 2, f.Cursors()[0].Seq)
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, From: 2, Seq: 3, Records: []record{{Key: large.Key}}}}}))
	require.Empty(t, loaded(t, f.dir).Updates[0].Records)
}

func TestTheStreamGoesOnAfterWhatAFailedSaveLeft(t *testing.T) {
	f := in(t.TempDir())
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, Seq: 1}}}))
	size := f.stream.size
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, From: 1, Seq: 2, Records: []record{row("lost"), row("too")}}}}))
	f.stream.size = size // As if the sync had failed.
	require.NoError(t, f.Save(ephemeral.News{Updates: []table{{Origin: kept, From: 1, Seq: 3, Records: []record{row("x")}}}}))
	require.Equal(t, []record{row("x")}, loaded(t, f.dir).Updates[0].Records)
}
