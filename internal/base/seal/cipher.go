package seal

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
)

const nonceSize = chacha20poly1305.NonceSizeX

// Overhead is how much longer a record gets.
const Overhead = nonceSize + chacha20poly1305.Overhead

// A Cipher seals the records of one file with XChaCha20-Poly1305, whose nonces are long enough
// to be random however many records there are. A nil Cipher leaves them as they are.
type Cipher struct {
	aead         cipher.AEAD
	key, wrapped []byte
}

// NewCipher makes one with a random key. It is nil if there is no data key.
func (k Keys) NewCipher() (*Cipher, error) {
	if k.ID() == "" {
		return nil, nil
	}
	key := make([]byte, chacha20poly1305.KeySize)
	_, _ = rand.Read(key) // It never fails.
	return k.Rewrap(&Cipher{key: key})
}

// Rewrap returns a Cipher that opens what c does, wrapped by the key that seals now.
func (k Keys) Rewrap(c *Cipher) (*Cipher, error) {
	wrapped, err := k.Seal(c.key)
	if err != nil {
		return nil, err
	}
	return newCipher(c.key, wrapped)
}

// Unwrap undoes Wrapped. It fails with ErrKey for want of the right key.
func (k Keys) Unwrap(wrapped []byte) (*Cipher, error) {
	if wrapped == nil {
		return nil, nil
	}
	key, err := k.Open(wrapped)
	if err != nil {
		return nil, err
	}
	return newCipher(key, wrapped)
}

func newCipher(key, wrapped []byte) (*Cipher, error) {
	if KeyOf(wrapped) == "" {
		return nil, errors.New("the key of a file must be wrapped")
	}
	aead, err := chacha20poly1305.NewX(key)
	if err != nil {
		return nil, err
	}
	return &Cipher{aead: aead, key: key, wrapped: wrapped}, nil
}

// Wrapped is the form in which a file holds its Cipher.
func (c *Cipher) Wrapped() []byte {
	if c == nil {
		return nil
	}
	return c.wrapped
}

// KeyID names the data key that wraps the Cipher.
func (c *Cipher) KeyID() string { return KeyOf(c.Wrapped()) }

// Seal encrypts a record. place says where it belongs, and it opens nowhere else.
func (c *Cipher) Seal(record, place []byte) []byte {
	if c == nil {
		return record
	}
	nonce := make([]byte, nonceSize, len(record)+Overhead)
	_, _ = rand.Read(nonce) // It never fails.
	return c.aead.Seal(nonce, nonce, record, place)
}

// Open undoes Seal. An empty record comes back empty, and not nil.
func (c *Cipher) Open(sealed, place []byte) ([]byte, error) {
	if c == nil {
		return sealed, nil
	}
	if len(sealed) < Overhead {
		return nil, errors.New("a sealed record is cut short")
	}
	return c.aead.Open(make([]byte, 0, len(sealed)-Overhead), sealed[:nonceSize], sealed[nonceSize:], place)
}
