package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

var (
	quiet    = slog.New(slog.DiscardHandler)
	manifest = Manifest{Kind: kind, Format: format, DataFormat: raftstore.Format, Cluster: "old", Index: 7, Term: 3, Fresh: true}
	records  = []raftstore.Record{
		{Bucket: "", Key: "", Value: []byte{}},
		{Bucket: "a", Key: "k\x00\xff", Value: []byte("line\r\n")},
		{Bucket: "b", Key: "k", Value: []byte("v")},
	}
)

func encoded(t testing.TB, m Manifest, records ...raftstore.Record) []byte {
	var file bytes.Buffer
	require.NoError(t, encode(t.Context(), &file, m, func(visit func(raftstore.Record) error) (err error) {
		for _, r := range records {
			err = errors.Join(err, visit(r))
		}
		return err
	}))
	return file.Bytes()
}

func restored(t *testing.T, file []byte) *raftstore.Store {
	dir := t.TempDir()
	_, recovery, err := Restore(t.Context(), bytes.NewReader(file), Keys{}, dir)
	require.NoError(t, err)
	require.NotEqual(t, manifest.Cluster, recovery.Cluster)
	s, err := raftstore.Open(dir, seal.Keys{}, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestRecordsComeBackExactlyAlsoInSeveralBatches(t *testing.T) {
	want := slices.Clone(records)
	for i := range 20 {
		want = append(want, raftstore.Record{Bucket: "c", Key: fmt.Sprintf("%02d", i), Value: bytes.Repeat([]byte{byte(i)}, 1<<20)})
	}
	state, err := restored(t, encoded(t, manifest, want...)).Copy()
	require.NoError(t, err)
	defer state.Close()
	require.Equal(t, manifest.Index, state.Index)
	require.NoError(t, state.Each(func(r raftstore.Record) error {
		require.Equal(t, want[0], r)
		want = want[1:]
		return nil
	}))
	require.Empty(t, want)
}

func repacked(t *testing.T, file []byte, change func([]byte) []byte) []byte {
	in, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	plain, err := io.ReadAll(in)
	require.NoError(t, err)
	var again bytes.Buffer
	out := gzip.NewWriter(&again)
	_, err = out.Write(change(plain))
	require.NoError(t, errors.Join(err, out.Close()))
	return again.Bytes()
}

func TestAnyDamageIsRefused(t *testing.T) {
	good := encoded(t, manifest, records...)
	verify := func(file []byte) error { _, err := Verify(t.Context(), bytes.NewReader(file), Keys{}); return err }
	require.NoError(t, verify(good))
	require.NoError(t, verify(repacked(t, good, slices.Clone)))
	const gzipHeader = 10 // It holds a time and the like, and no data.
	for i := range good {
		require.Error(t, verify(good[:i]), "cut at %d", i)
		flipped := slices.Clone(good)
		if flipped[i] ^= 0xff; i >= gzipHeader {
			require.Error(t, verify(flipped), "changed at %d", i)
		}
	}
	require.ErrorIs(t, verify(append(slices.Clone(good), '\n')), ErrDamaged)
	require.ErrorIs(t, verify(slices.Concat(good, good)), ErrDamaged)
	edited := repacked(t, good, func(plain []byte) []byte { return bytes.Replace(plain, []byte("line"), []byte("lime"), 1) })
	require.ErrorContains(t, verify(edited), "checksum")
	require.ErrorIs(t, verify([]byte("some other file, which is long enough")), ErrNotABackup)
	for _, newer := range []Manifest{{Kind: kind, Format: sealedFormat + 1}, {Kind: kind, DataFormat: raftstore.Format + 1}} {
		require.ErrorContains(t, verify(encoded(t, newer)), "upgrade Rollcall")
	}
}

func names(t *testing.T, dir string) (all []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

func TestARefusedRestoreLeavesThingsAsTheyWere(t *testing.T) {
	good, dir := encoded(t, manifest, records...), t.TempDir()
	restore := func(ctx context.Context, file []byte, dir string) error {
		_, _, err := Restore(ctx, bytes.NewReader(file), Keys{}, dir)
		return err
	}
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, target := range []string{dir, filepath.Join(dir, "new", "deep")} {
		require.ErrorIs(t, restore(t.Context(), good[:len(good)-1], target), ErrDamaged)
		require.ErrorIs(t, restore(interrupted, good, target), context.Canceled)
		require.Empty(t, names(t, dir))
	}

	require.NoError(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	require.NoError(t, restore(t.Context(), good, dir))
	before, err := os.ReadFile(filepath.Join(dir, "raft.db"))
	require.NoError(t, err)
	require.ErrorContains(t, restore(t.Context(), good, dir), "is not empty")
	after, err := os.ReadFile(filepath.Join(dir, "raft.db"))
	require.NoError(t, err)
	require.Equal(t, before, after)
	require.Equal(t, []string{"FORMAT", "lost+found", "raft.db", "state.db"}, names(t, dir))
}

func TestNoNodeStartsOnHalfARestore(t *testing.T) {
	dir := t.TempDir()
	_, err := raftstore.Restore(dir, seal.Keys{}, raftstore.Position{Index: 1, Term: 1}, nil, func(func(raftstore.Record) error) error {
		_, err := raftstore.Open(dir, seal.Keys{}, quiet)
		return err
	})
	require.ErrorContains(t, err, "a restore into it is under way or was interrupted")
}

func TestSaveKeepsAGoodFileUntilItHasAnother(t *testing.T) {
	good, dir := encoded(t, manifest, records...), t.TempDir()
	path := filepath.Join(dir, "file")
	save := func(content []byte, failure error) error {
		_, err := Save(t.Context(), path, Keys{}, func(w io.Writer) error { _, err := w.Write(content); return errors.Join(err, failure) })
		return err
	}
	require.NoError(t, save(good, nil))
	require.ErrorIs(t, save(good[:len(good)-9], nil), ErrDamaged)
	require.ErrorIs(t, save(encoded(t, manifest), io.ErrClosedPipe), io.ErrClosedPipe)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, good, kept)
	require.Equal(t, []string{"file"}, names(t, dir))
}

func FuzzVerify(f *testing.F) {
	f.Add([]byte(`{"kind":"rollcall-backup","format":1,"index":1,"term":1}` + "\n\x01\x01b\x01k\x01v\x00"))
	f.Fuzz(func(t *testing.T, plain []byte) {
		_, err := Verify(t.Context(), bytes.NewReader(repacked(t, encoded(t, manifest), func([]byte) []byte { return plain })), Keys{})
		require.Error(t, err, "nothing passes without its checksum")
	})
}
