package journal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/roll"
)

func open(t *testing.T) *File {
	t.Helper()
	f, err := Open(filepath.Join(t.TempDir(), "journal"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	return f
}

func TestChangesAddUpToWholeTables(t *testing.T) {
	type table = distro.Update[roll.Record]
	row := func(key string) distro.Record[roll.Record] {
		return distro.Record[roll.Record]{Key: key, Seq: 1, Value: &roll.Record{Tombstone: &roll.Tombstone{Covers: 7}}}
	}
	rows := func(records ...distro.Record[roll.Record]) []distro.Record[roll.Record] { return records }
	f, kept, dropped := open(t), distro.Origin{Node: "a"}, distro.Origin{Node: "b"}
	_, found, err := f.Load()
	require.NoError(t, err)
	require.False(t, found)

	require.NoError(t, f.Save(roll.News{Updates: []table{{Origin: kept, Seq: 2, Records: rows(row("x"), row("y"))}, {Origin: dropped, Seq: 1}}}))
	require.NoError(t, f.Save(roll.News{Stamp: 9, Updates: []table{{Origin: kept, From: 2, Seq: 4, Records: rows(row("z"), distro.Record[roll.Record]{Key: "x"})}}}))
	require.Equal(t, []distro.Cursor{{Origin: kept, Seq: 4}}, f.Cursors())

	saved, found, err := f.Load()
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, roll.News{Stamp: 9, Updates: []table{{Origin: kept, Seq: 4, Records: rows(row("y"), row("z"))}}}, saved)
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := open(t)
	require.NoError(t, f.Save(roll.News{}))
	require.NoError(t, f.db.Update(func(tx *bbolt.Tx) error {
		return f.put(tx.Bucket([]byte(metaBucket)), headerKey, map[string]any{"format": format + 1, "news": "changed"})
	}))
	_, _, err := f.Load()
	require.ErrorContains(t, err, "run a newer Rollcall")
}

func TestDamagedFileSaysWhatToDo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "instances.db")
	require.NoError(t, os.WriteFile(path, make([]byte, 64<<10), 0o600))
	_, err := Open(path)
	require.ErrorContains(t, err, "delete that one file")
}
