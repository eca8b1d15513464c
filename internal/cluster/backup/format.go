// Package backup writes the durable data to one file, and makes a data
// directory of such a file.
//
// A backup is a gzip stream of: a Manifest as one line of JSON; for each record
// the byte 1 and then its bucket, key and value, each after its length as a
// uvarint; the byte 0; and the SHA-256 of all that came before.
// sealed.go has the two ways in which that is encrypted.
package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

const (
	kind = "rollcall-backup"
	// format is the version of the layout above.
	format = 1
	// maxField is above the largest command of the log, and so of any record.
	maxField = 64 << 20

	markEnd, markRecord = 0, 1
)

// The reasons for which a file is refused.
var (
	ErrNotABackup = errors.New("it is not a Rollcall backup, or on its way it was unpacked, put in an archive or converted as text")
	ErrDamaged    = errors.New("the backup is damaged or cut short")
)

// Manifest describes a backup.
type Manifest struct {
	Kind   string `json:"kind"`
	Format int    `json:"format"`
	// DataFormat is the version of the records, as in a data directory.
	DataFormat int    `json:"dataFormat"`
	Version    string `json:"version"`
	Cluster    string `json:"cluster"`
	// Ancestors are the clusters whose place that one had taken.
	Ancestors []string  `json:"ancestors,omitempty"`
	Node      string    `json:"node"`
	Time      time.Time `json:"time"`
	// Index and Term are those of the last log entry that the backup has.
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// Fresh says that it has every write that was acknowledged before it was asked for.
	Fresh bool `json:"fresh"`
	// DataKey is the ID of the key that the backup is sealed with, if it is.
	DataKey string `json:"dataKey,omitempty"`
}

func encode(ctx context.Context, w io.Writer, m Manifest, each func(func(raftstore.Record) error) error) error {
	packed, sum := gzip.NewWriter(w), sha256.New()
	out := bufio.NewWriter(io.MultiWriter(packed, sum))
	if err := json.NewEncoder(out).Encode(m); err != nil {
		return err
	}
	var head []byte
	err := each(func(r raftstore.Record) error {
		head = append(head[:0], markRecord)
		head = append(binary.AppendUvarint(head, uint64(len(r.Bucket))), r.Bucket...)
		head = append(binary.AppendUvarint(head, uint64(len(r.Key))), r.Key...)
		_, _ = out.Write(binary.AppendUvarint(head, uint64(len(r.Value)))) // The next write repeats an error.
		_, err := out.Write(r.Value)
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	if err := errors.Join(out.WriteByte(markEnd), out.Flush()); err != nil {
		return err
	}
	if _, err := packed.Write(sum.Sum(nil)); err != nil {
		return err
	}
	return packed.Close()
}

// A decoder reads a backup once, from its start to its end.
type decoder struct {
	Manifest
	in  *bufio.Reader
	sum hash.Hash // Of what was taken from in.
}

// readManifest stops at the envelope of a sealed backup.
func readManifest(r io.Reader) (*decoder, error) {
	unpacked, err := gzip.NewReader(r)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return nil, ErrNotABackup
	} else if err != nil {
		return nil, damaged(err)
	}
	d := &decoder{in: bufio.NewReader(unpacked), sum: sha256.New()}
	line, err := d.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	d.sum.Write(line)
	err = json.Unmarshal(line, &d.Manifest) // A newer manifest may not decode whole, but its versions do.
	switch {
	case d.Kind != kind:
		return nil, ErrNotABackup
	case d.Format > sealedFormat || d.DataFormat > raftstore.Format:
		return nil, fmt.Errorf("a newer Rollcall (%s) made the backup, in a format that this one does not read: upgrade Rollcall", d.Version)
	case err != nil || d.Index == 0 || d.Term == 0:
		return nil, ErrDamaged
	}
	return d, nil
}

// damaged blames the backup, unless the file could not be read.
func damaged(cause error) error {
	if _, unreadable := errors.AsType[*fs.PathError](cause); unreadable {
		return cause
	}
	return fmt.Errorf("%w (%w)", ErrDamaged, cause)
}

// each visits the records. Only a nil result says that they were sound.
func (d *decoder) each(ctx context.Context, visit func(raftstore.Record) error) error {
	var fields [3]bytes.Buffer
	for ctx.Err() == nil {
		mark, err := d.ReadByte()
		if err == nil && mark != markRecord {
			return d.finish(mark)
		}
		for i := 0; err == nil && i < len(fields); i++ {
			err = d.readField(&fields[i])
		}
		if err != nil {
			return damaged(err)
		}
		if err := visit(raftstore.Record{Bucket: fields[0].String(), Key: fields[1].String(), Value: fields[2].Bytes()}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// ReadByte implements io.ByteReader.
func (d *decoder) ReadByte() (byte, error) {
	b, err := d.in.ReadByte()
	d.sum.Write([]byte{b})
	return b, err
}

func (d *decoder) readField(field *bytes.Buffer) error {
	size, err := binary.ReadUvarint(d)
	if err != nil {
		return err
	}
	if size > maxField {
		return fmt.Errorf("a record is over %d MiB", maxField>>20)
	}
	field.Reset()
	_, err = io.CopyN(field, d.in, int64(size))
	d.sum.Write(field.Bytes())
	return err
}

func (d *decoder) finish(mark byte) error {
	rest, err := io.ReadAll(io.LimitReader(d.in, sha256.Size+1))
	if err != nil {
		return damaged(err)
	}
	if mark != markEnd || !bytes.Equal(rest, d.sum.Sum(nil)) {
		return damaged(errors.New("its checksum does not match"))
	}
	return nil
}

// Verify reads a whole backup, and fails unless it is sound. Without a data key it checks
// a sealed one by its envelope, which shows that the file is as the node wrote it.
func Verify(ctx context.Context, r io.Reader, keys Keys) (Manifest, error) {
	d, err := keys.envelope(r)
	if err != nil {
		return Manifest{}, err
	}
	if d.DataKey != "" && keys.Data.ID() == "" {
		return d.Manifest, d.skip()
	}
	if d, err = keys.unseal(d); err != nil {
		return Manifest{}, err
	}
	return d.Manifest, d.each(ctx, func(raftstore.Record) error { return nil })
}

// Read opens and verifies a backup, and shows each record on the way. A value is valid only during its
// visit. If the backup is damaged, that is the error, whatever visit made of it.
func Read(ctx context.Context, r io.Reader, keys Keys, visit func(bucket, key string, value []byte) error) (Manifest, error) {
	d, err := keys.open(r)
	if err != nil {
		return Manifest{}, err
	}
	var refused error
	err = d.each(ctx, func(record raftstore.Record) error {
		if refused == nil {
			refused = visit(record.Bucket, record.Key, record.Value)
		}
		return nil
	})
	return d.Manifest, cmp.Or(err, refused)
}

// Restore makes dir the data directory of a new cluster of one, with the data
// of the backup. dir must be absent or empty, and is as it was after a failure.
// It is sealed if there is a data key.
func Restore(ctx context.Context, r io.Reader, keys Keys, dir string) (Manifest, raftstore.Recovery, error) {
	d, err := keys.open(r)
	if err != nil {
		return Manifest{}, raftstore.Recovery{}, err
	}
	recovery, err := raftstore.Restore(dir, keys.Data, raftstore.Position{Index: d.Index, Term: d.Term}, append(slices.Clone(d.Ancestors), d.Cluster),
		func(visit func(raftstore.Record) error) error { return d.each(ctx, visit) })
	return d.Manifest, recovery, err
}

// partialSuffix ends the name of a file that Save is still writing.
const partialSuffix = ".partial"

// Save gives path what write produces, once that is on disk and has been read
// back as a sound backup. Until then path is untouched. Only its owner can read it.
func Save(ctx context.Context, path string, keys Keys, write func(io.Writer) error) (m Manifest, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+partialSuffix)
	if err != nil {
		return Manifest{}, err
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		m, err = Verify(ctx, file, keys)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return Manifest{}, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Manifest{}, err
	}
	return m, raftstore.SyncDir(filepath.Dir(path))
}
