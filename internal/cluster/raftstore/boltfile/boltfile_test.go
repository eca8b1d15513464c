package boltfile

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// model is what a file should hold, by "bucket key".
type model map[string]string

func (m model) visit(bucket, key, value []byte) error {
	m[string(bucket)+" "+string(key)] = string(value)
	return nil
}

func walked(image *Image) (model, error) {
	m := model{}
	return m, image.Walk(m.visit)
}

func check(image *Image) error { _, err := walked(image); return err }

func open(t *testing.T, path string, options Options) *DB {
	d, err := Open(path, options, check)
	require.NoError(t, err)
	d.bolt.NoSync = true
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

// churn puts and deletes values, from empty ones to those of several pages.
func (m model) churn(t *testing.T, d *DB, rng *rand.Rand, writes, deletePercent int) {
	require.NoError(t, d.Update(func(tx *bbolt.Tx) error {
		for range writes {
			n := rng.IntN(600)
			bucket, key := fmt.Sprint("b", min(n, 2)), fmt.Sprint(n, strings.Repeat("k", n%200))
			b, err := tx.CreateBucketIfNotExists([]byte(bucket))
			require.NoError(t, err)
			if rng.IntN(100) < deletePercent {
				delete(m, bucket+" "+key)
				require.NoError(t, b.Delete([]byte(key)))
				continue
			}
			m[bucket+" "+key] = strings.Repeat("v", rng.IntN(1<<rng.IntN(15)))
			require.NoError(t, b.Put([]byte(key), []byte(m[bucket+" "+key])))
		}
		return nil
	}))
}

// readByBolt also has bbolt check the file.
func readByBolt(t *testing.T, d *DB) model {
	m := model{}
	require.NoError(t, d.View(func(tx *bbolt.Tx) error {
		for err := range tx.Check() {
			t.Error(err)
		}
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			return b.ForEach(func(key, value []byte) error { return m.visit(name, key, value) })
		})
	}))
	return m
}

func TestAPinAndItsCopyHoldWhatBoltHeldThen(t *testing.T) {
	for seed := range uint64(6) {
		rng, want, dir := rand.New(rand.NewPCG(seed, 0)), model{}, t.TempDir()
		d := open(t, filepath.Join(dir, "db"), Options{NoFreelist: seed%2 == 0})
		for round := range 12 {
			want.churn(t, d, rng, rng.IntN(900), rng.IntN(101))
			pin, err := d.Pin()
			require.NoError(t, err)
			then := maps.Clone(want)
			for range 3 { // They grow the file, and would wait for ever if the pin kept them from that.
				want.churn(t, d, rng, 100, 30)
			}
			got, err := walked(pin.Image)
			require.NoError(t, err, "seed %d", seed)
			require.True(t, maps.Equal(then, got), "seed %d", seed)

			var copied bytes.Buffer
			_, err = pin.WriteTo(&copied)
			require.NoError(t, err)
			require.EqualValues(t, copied.Len(), pin.Size())
			path := filepath.Join(dir, fmt.Sprint(round))
			require.NoError(t, os.WriteFile(path, copied.Bytes(), 0o600))
			require.True(t, maps.Equal(then, readByBolt(t, open(t, path, Options{}))), "seed %d", seed)
			pin.Close()
			require.ErrorIs(t, check(pin.Image), ErrUnpinned)
		}
	}
}

func TestShrinkFreesSpaceWithAndWithoutRoomForACopy(t *testing.T) {
	for _, room := range []bool{true, false} {
		rng, want, path := rand.New(rand.NewPCG(1, 0)), model{}, filepath.Join(t.TempDir(), "db")
		d, fits := open(t, path, Options{}), func(int64) bool { return room }
		want.churn(t, d, rng, 2000, 0)
		pin, err := d.Pin()
		require.NoError(t, err)
		want.churn(t, d, rng, 4000, 95)
		require.ErrorIs(t, d.Shrink(check, fits), ErrPinned)
		pin.Close()

		length, allocated := Length(path), Allocated(path)
		require.NoError(t, d.Shrink(check, fits))
		require.Equal(t, room, Length(path) < length/4)
		require.Equal(t, room || runtime.GOOS == "linux", Allocated(path) < allocated/4)
		want.churn(t, d, rng, 500, 10)
		require.True(t, maps.Equal(want, readByBolt(t, d)))
	}
}

func TestAFileThatCannotBeOpenedAgainAfterShrinkingIsDamaged(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed there")
	}
	rng, path := rand.New(rand.NewPCG(1, 0)), filepath.Join(t.TempDir(), "db")
	d := open(t, path, Options{})
	model{}.churn(t, d, rng, 10, 0)
	err := d.Shrink(check, func(int64) bool {
		require.NoError(t, os.Remove(path))
		require.NoError(t, os.Mkdir(path, 0o700))
		return true
	})
	require.True(t, IsDamage(err), err)
}

// Whatever passes the walk must be safe for bbolt to read and write.
func TestDamageToTheStructureIsFoundBeforeBoltMeetsIt(t *testing.T) {
	rng, path := rand.New(rand.NewPCG(2, 0)), filepath.Join(t.TempDir(), "db")
	d := open(t, path, Options{})
	for range 3 {
		model{}.churn(t, d, rng, 40, 20)
	}
	require.NoError(t, d.Close())
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	image, err := newImage(bytes.NewReader(sound))
	require.NoError(t, err)
	size, found := int(image.meta.PageSize), 0
	sound = sound[:int(image.meta.End)*size]
	for range 400 {
		spoiled := bytes.Clone(sound)
		spoiled[rng.IntN(len(sound)/size)*size+rng.IntN(64)] ^= 1 << rng.IntN(8)
		require.NoError(t, os.WriteFile(path, spoiled, 0o600))
		d, err := Open(path, Options{}, check)
		if err != nil {
			require.True(t, IsDamage(err), err)
			found++
			continue
		}
		d.bolt.NoSync = true
		model{}.churn(t, d, rng, 40, 20)
		require.NoError(t, d.Close())
		require.NoError(t, Inspect(path, check))
	}
	require.Greater(t, found, 40)
}

func TestAFileThatIsCutWhileOpenGivesErrors(t *testing.T) {
	for _, pages := range []int{0, 3} {
		path := filepath.Join(t.TempDir(), "db")
		d := open(t, path, Options{NoFreelist: true})
		model{}.churn(t, d, rand.New(rand.NewPCG(3, 0)), 200, 0)
		require.NoError(t, os.Truncate(path, int64(pages*os.Getpagesize())))
		for range 2 {
			err := d.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("b2")).Put([]byte("k"), nil) })
			require.True(t, IsDamage(err), err)
		}
	}
}
