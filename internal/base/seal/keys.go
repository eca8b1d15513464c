// Package seal encrypts what a node stores. Each file of records has a random key of its own, a
// Cipher, which it holds wrapped by the operator's data key. To wrap, and to seal a whole file,
// is to encrypt with age, the data key being the passphrase.
package seal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	"golang.org/x/crypto/scrypt"
)

// The environment variables that hold the keys.
const (
	KeyVariable    = "ROLLCALL_DATA_KEY"
	OldKeyVariable = "ROLLCALL_OLD_DATA_KEY"
)

const (
	minKeyLength = 32
	// workFactor has scrypt take 4 MiB and some milliseconds. A key is random and needs no more.
	workFactor = 12
	// sealedPrefix is followed by the ID of the key, a newline and an age file.
	sealedPrefix = "Rollcall sealed, format 1, key "
)

// ErrKey means that something is sealed with a data key that was not given.
var ErrKey = errors.New("it is sealed with the data key")

// Keys are the data key, which seals, and perhaps the one before it, which only opens.
// The zero value has none, and leaves data as it is.
type Keys struct{ all []key }

type key struct{ id, secret string }

// NewKeys checks the keys, of which both or the old one may be empty.
func NewKeys(current, old string) (keys Keys, err error) {
	if current == "" && old != "" {
		return keys, fmt.Errorf("%s is set without %s: give the new key too", OldKeyVariable, KeyVariable)
	}
	for i, text := range []string{current, old} {
		if text == "" {
			break
		}
		secret := strings.TrimSpace(text)
		if len(secret) < minKeyLength || strings.ContainsAny(secret, "\r\n\x00") {
			return Keys{}, fmt.Errorf("%s must be one line of at least %d characters; make a key with: openssl rand -hex 32",
				[]string{KeyVariable, OldKeyVariable}[i], minKeyLength)
		}
		// An ID is public, so to try a guess against it must cost what it does against a file.
		id, err := scrypt.Key([]byte(secret), []byte("rollcall data key ID"), 1<<workFactor, 8, 1, 4)
		if err != nil {
			return Keys{}, err
		}
		keys.all = append(keys.all, key{hex.EncodeToString(id), secret})
	}
	return keys, nil
}

// ID names the key that seals, in messages and files. It is empty without one.
func (k Keys) ID() string {
	if len(k.all) == 0 {
		return ""
	}
	return k.all[0].id
}

// Check fails with ErrKey unless the keys open what the key of that ID has sealed. An empty ID passes.
func (k Keys) Check(id string) error {
	switch {
	case id == "" || k.index(id) >= 0:
		return nil
	case k.ID() == "":
		return fmt.Errorf("%w %.16s, and none was given: set %s or %[3]s_FILE", ErrKey, id, KeyVariable)
	}
	return fmt.Errorf("%w %.16s, but %s is another, %s: give the right one, or to change keys give the former as %s",
		ErrKey, id, KeyVariable, k.ID(), OldKeyVariable)
}

// Only returns the key of that ID, which must not be empty, as the one that seals.
func (k Keys) Only(id string) (Keys, error) {
	if err := k.Check(id); err != nil {
		return Keys{}, err
	}
	return Keys{all: []key{k.all[k.index(id)]}}, nil
}

func (k Keys) index(id string) int {
	return slices.IndexFunc(k.all, func(key key) bool { return key.id == id })
}

// Encrypt returns a writer of an age file, which Close completes. There must be a key.
func (k Keys) Encrypt(w io.Writer) (io.WriteCloser, error) {
	recipient, err := age.NewScryptRecipient(k.all[0].secret)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	return age.Encrypt(w, recipient)
}

// Decrypt reads what Encrypt wrote with the key of that ID.
func (k Keys) Decrypt(id string, r io.Reader) (io.Reader, error) {
	if id == "" {
		return nil, errors.New("it does not name its key")
	}
	if err := k.Check(id); err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(k.all[k.index(id)].secret)
	if err != nil {
		return nil, err
	}
	identity.SetMaxWorkFactor(workFactor) // A damaged number must not cost gigabytes.
	return age.Decrypt(r, identity)
}

// Seal encrypts the content of a small file, if there is a key.
func (k Keys) Seal(content []byte) ([]byte, error) {
	if k.ID() == "" {
		return content, nil
	}
	sealed := bytes.NewBufferString(sealedPrefix + k.ID() + "\n")
	w, err := k.Encrypt(sealed)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(content)
	err = errors.Join(err, w.Close())
	return sealed.Bytes(), err
}

// Open undoes Seal. Content that is not sealed comes back as it is.
func (k Keys) Open(content []byte) ([]byte, error) {
	id := KeyOf(content)
	if id == "" {
		return content, nil
	}
	_, file, _ := bytes.Cut(content, []byte("\n"))
	r, err := k.Decrypt(id, bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// KeyOf returns the ID of the key with which Seal made content, or nothing if that is not sealed.
func KeyOf(content []byte) string {
	rest, sealed := bytes.CutPrefix(content, []byte(sealedPrefix))
	if !sealed {
		return ""
	}
	id, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(id)
}
