package backup

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"filippo.io/age"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// A backup that the data key seals has an envelope: a gzip stream of its Manifest as one line, and then
// the plain backup as an age file. So it says what it is and which key it needs, and gzip's checksum
// shows anyone that it is whole. A backup for recipients is an age file and nothing else.
const (
	sealedFormat = 2
	ageIntro     = "age-encryption.org/"
)

// The reasons for which a backup for recipients stays shut.
var (
	ErrNoIdentity    = errors.New("it is encrypted with age: name the file of an identity with --identity")
	ErrWrongIdentity = errors.New("it is encrypted with age, for another identity than those given")
)

// Keys are what a backup may be opened with.
type Keys struct {
	Data       seal.Keys
	Identities []age.Identity
}

// encodeSealed is encode, in an envelope if there is a key.
func encodeSealed(ctx context.Context, w io.Writer, keys seal.Keys, m Manifest, each func(func(raftstore.Record) error) error) error {
	m.Format, m.DataKey = format, ""
	if keys.ID() == "" {
		return encode(ctx, w, m, each)
	}
	envelope, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // It fails only for a level that there is not.
	label := m
	label.Format, label.DataKey = sealedFormat, keys.ID()
	if err := json.NewEncoder(envelope).Encode(label); err != nil {
		return err
	}
	sealed, err := keys.Encrypt(envelope)
	if err != nil {
		return err
	}
	if err := encode(ctx, sealed, m, each); err != nil {
		return err
	}
	if err := sealed.Close(); err != nil {
		return err
	}
	return envelope.Close()
}

// open returns a decoder of the records.
func (k Keys) open(r io.Reader) (*decoder, error) {
	d, err := k.envelope(r)
	if err != nil {
		return nil, err
	}
	return k.unseal(d)
}

// envelope decrypts a backup for recipients, and reads the first manifest.
func (k Keys) envelope(r io.Reader) (*decoder, error) {
	in := bufio.NewReader(r)
	intro, err := in.Peek(len(ageIntro))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	if string(intro) != ageIntro {
		return readManifest(in)
	}
	if len(k.Identities) == 0 {
		return nil, ErrNoIdentity
	}
	plain, err := age.Decrypt(in, k.Identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrWrongIdentity
	} else if err != nil {
		return nil, damaged(err)
	}
	return readManifest(plain)
}

// unseal goes into the envelope, if there is one.
func (k Keys) unseal(envelope *decoder) (*decoder, error) {
	if envelope.DataKey == "" {
		return envelope, nil
	}
	plain, err := k.Data.Decrypt(envelope.DataKey, envelope.in)
	if errors.Is(err, seal.ErrKey) {
		return nil, cmp.Or(envelope.skip(), err) // It may be the key's ID that is damaged.
	} else if err != nil {
		return nil, damaged(err)
	}
	d, err := readManifest(plain)
	if err != nil {
		return nil, err
	}
	d.Format, d.DataKey = envelope.Format, envelope.DataKey
	return d, nil
}

// skip reads an envelope to its checksum.
func (d *decoder) skip() error {
	if _, err := io.Copy(io.Discard, d.in); err != nil {
		return damaged(err)
	}
	return nil
}

// reseal puts a backup under the key that seals now, unless it is there.
func reseal(ctx context.Context, path string, keys seal.Keys) (changed bool, err error) {
	in, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer in.Close()
	d, err := readManifest(in)
	if err != nil || d.DataKey == keys.ID() {
		return false, err
	}
	if err := keys.Check(d.DataKey); err != nil {
		return false, err
	}
	if d, err = (Keys{Data: keys}).unseal(d); err != nil {
		return false, err
	}
	_, err = Save(ctx, path, Keys{Data: keys}, func(w io.Writer) error {
		defer in.Close() // Windows replaces no file that is open.
		return encodeSealed(ctx, w, keys, d.Manifest, func(visit func(raftstore.Record) error) error { return d.each(ctx, visit) })
	})
	return err == nil, err
}

// ParseRecipients reads public keys as age-keygen prints them. Its errors quote none, since one may be a private key.
func ParseRecipients(texts []string) (recipients []age.Recipient, err error) {
	for _, text := range texts {
		var r age.Recipient
		if r, err = age.ParseX25519Recipient(text); err != nil {
			r, err = age.ParseHybridRecipient(text)
		}
		if err != nil {
			return nil, errors.New("a recipient must be a public key that starts with age1, as age-keygen prints it")
		}
		recipients = append(recipients, r)
	}
	if len(recipients) > 0 {
		_, err = age.Encrypt(io.Discard, recipients...) // Not all kinds mix.
	}
	return recipients, err
}

// saveFor is Save for recipients. To read the file back, it adds one whose identity is then forgotten.
func (b *Backup) saveFor(ctx context.Context, path string, recipients []age.Recipient) error {
	identity, own, err := newIdentityLike(recipients[0])
	if err != nil {
		return err
	}
	_, err = Save(ctx, path, Keys{Identities: []age.Identity{identity}}, func(w io.Writer) error {
		encrypted, err := age.Encrypt(w, append(slices.Clip(recipients), own)...)
		if err != nil {
			return err
		}
		if err := encode(ctx, encrypted, b.Manifest, b.state.Each); err != nil {
			return err
		}
		return encrypted.Close()
	})
	return err
}

func newIdentityLike(r age.Recipient) (age.Identity, age.Recipient, error) {
	if _, hybrid := r.(*age.HybridRecipient); hybrid {
		identity, err := age.GenerateHybridIdentity()
		if err != nil {
			return nil, nil, err
		}
		return identity, identity.Recipient(), nil
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	return identity, identity.Recipient(), nil
}
