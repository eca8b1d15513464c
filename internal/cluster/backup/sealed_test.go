package backup

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

func scheduleOf(t *testing.T, keys seal.Keys, plan Plan) *Schedule {
	plan.Every, plan.Keep = time.Hour, 3
	metrics := prometheus.NewRegistry()
	s, err := NewSchedule(NewSource(&lone{store: restored(t, encoded(t, manifest, records...))}, keys, metrics), plan, quiet, metrics)
	require.NoError(t, err)
	return s
}

// takeOne has a schedule look at its directory, and returns the newest backup.
func takeOne(t *testing.T, s *Schedule) []byte {
	_, err := s.round(t.Context())
	require.NoError(t, err)
	s.resealAll(t.Context())
	taken, err := s.survey()
	require.NoError(t, err)
	content, err := os.ReadFile(taken[len(taken)-1].path)
	require.NoError(t, err)
	return content
}

func requireOpens(t *testing.T, file []byte, keys Keys) {
	t.Helper()
	var got []raftstore.Record
	_, err := Read(t.Context(), bytes.NewReader(file), keys, func(bucket, key string, value []byte) error {
		got = append(got, raftstore.Record{Bucket: bucket, Key: key, Value: append([]byte{}, value...)})
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, records, got)
}

func requireShut(t *testing.T, file []byte, keys Keys, want error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	_, _, err := Restore(t.Context(), bytes.NewReader(file), keys, dir)
	require.ErrorIs(t, err, want)
	require.NoDirExists(t, dir)
}

func TestASealedBackupIsCheckedByAnyoneAndOpensWithItsKey(t *testing.T) {
	keys := sealtest.Keys(t, "a", "")
	file := takeOne(t, scheduleOf(t, keys, Plan{Dir: t.TempDir()}))
	m, err := Verify(t.Context(), bytes.NewReader(file), Keys{})
	require.NoError(t, err)
	require.Equal(t, keys.ID(), m.DataKey)
	requireOpens(t, file, Keys{Data: sealtest.Keys(t, "b", "a")})
	requireShut(t, file, Keys{}, seal.ErrKey)
	requireShut(t, file, Keys{Data: sealtest.Keys(t, "b", "")}, seal.ErrKey)

	const gzipHead = 11 // It has fields that mean nothing.
	for at := gzipHead; at < len(file); at++ {
		flipped := slices.Clone(file)
		flipped[at] ^= 1
		for _, bad := range [][]byte{flipped, file[:at]} {
			_, err := Verify(t.Context(), bytes.NewReader(bad), Keys{})
			require.Error(t, err, "byte %d", at)
			if at%40 == 0 {
				_, err = Verify(t.Context(), bytes.NewReader(bad), Keys{Data: keys})
				require.Error(t, err, "byte %d", at)
				require.NotErrorIs(t, err, seal.ErrKey)
			}
		}
	}

	// The way out that needs no Rollcall: unpack, drop the first line, and give age the key.
	unpacked, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	envelope, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	identity, err := age.NewScryptIdentity(sealtest.Key("a"))
	require.NoError(t, err)
	requireOpens(t, envelope[bytes.IndexByte(envelope, '\n')+1:], Keys{Identities: []age.Identity{identity}})
}

func TestEarlierScheduledBackupsComeUnderEachNewKey(t *testing.T) {
	plan := Plan{Dir: t.TempDir()}
	damaged := filepath.Join(plan.Dir, "rollcall-c1-19990101T000000Z.backup")
	clearFile := takeOne(t, scheduleOf(t, seal.Keys{}, plan))
	require.NoError(t, os.WriteFile(damaged, clearFile[:len(clearFile)-9], 0o600))

	file := takeOne(t, scheduleOf(t, sealtest.Keys(t, "a", ""), plan))
	requireShut(t, file, Keys{}, seal.ErrKey)
	stranger := scheduleOf(t, sealtest.Keys(t, "c", ""), plan)
	require.Equal(t, file, takeOne(t, stranger))
	require.Contains(t, stranger.complaint, "is sealed with the data key")

	file = takeOne(t, scheduleOf(t, sealtest.Keys(t, "b", "a"), plan))
	requireOpens(t, file, Keys{Data: sealtest.Keys(t, "b", "")})
	require.Len(t, names(t, plan.Dir), 2)
	left, err := os.ReadFile(damaged)
	require.NoError(t, err)
	require.Equal(t, clearFile[:len(clearFile)-9], left, "damage is not passed on under a new checksum")
}

func TestBackupsForRecipientsOpenWithAnIdentityAlone(t *testing.T) {
	classic, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	hybrid, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	for text, identities := range map[string][]age.Identity{classic.Recipient().String(): {classic, hybrid}, hybrid.Recipient().String(): {hybrid, classic}} {
		recipients, err := ParseRecipients([]string{text})
		require.NoError(t, err)
		s := scheduleOf(t, sealtest.Keys(t, "a", ""), Plan{Dir: t.TempDir(), Recipients: recipients})
		for _, name := range []string{"19970101T000000Z.backup.age", "19980101T000000Z.backup", "19990101T000000Z.backup.age"} {
			require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "rollcall-c1-"+name), nil, 0o600))
		}
		file := takeOne(t, s)
		require.Len(t, names(t, s.Dir), 3)
		requireOpens(t, file, Keys{Identities: identities[:1]})
		requireShut(t, file, Keys{Data: s.source.keys}, ErrNoIdentity)
		requireShut(t, file, Keys{Identities: identities[1:]}, ErrWrongIdentity)
		requireShut(t, file[:len(file)-1], Keys{Identities: identities}, ErrDamaged)
	}
	_, err = ParseRecipients([]string{classic.Recipient().String(), hybrid.Recipient().String()})
	require.Error(t, err)
	_, err = ParseRecipients([]string{classic.String()})
	require.ErrorContains(t, err, "public key")
	require.NotContains(t, err.Error(), "AGE-SECRET")
}
