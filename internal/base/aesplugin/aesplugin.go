// Package aesplugin speaks the format of Nacos's AES encryption plug-in, so that SDKs which have
// it can read what Rollcall writes. The format is the plug-in's, and weak: the key travels beside
// the ciphertext, nothing is authenticated, and the IV follows from the key. Use it for nothing else.
package aesplugin

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// Prefix starts the dataId of each config that some plug-in is to encrypt. The next word names the plug-in.
const Prefix = "cipher-"

// Applies reports whether a dataId names this plug-in.
func Applies(dataID string) bool {
	return dataID == Prefix+"aes" || strings.HasPrefix(dataID, Prefix+"aes-")
}

// NewKey returns a random data key: 128 bits in hex, and that in base64.
func NewKey() string {
	raw := make([]byte, 16)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(hex.AppendEncode(nil, raw))
}

// parse returns nil for a key of another form, such as one that a changed plug-in has wrapped.
func parse(dataKey string) (block cipher.Block, iv []byte) {
	digits, notBase64 := base64.StdEncoding.DecodeString(dataKey)
	raw, notHex := hex.AppendDecode(nil, digits)
	block, wrongSize := aes.NewCipher(raw)
	if notBase64 != nil || notHex != nil || wrongSize != nil {
		return nil, nil
	}
	return block, digits[:aes.BlockSize]
}

// Encrypt returns text as the plug-in stores it: AES-CBC with PKCS #5 padding, in hex. One key and one
// text always give the same. It reports false unless the dataId and the key are the plug-in's.
func Encrypt(dataID, dataKey string, text []byte) (stored []byte, ok bool) {
	block, iv := parse(dataKey)
	if block == nil || !Applies(dataID) {
		return nil, false
	}
	padding := aes.BlockSize - len(text)%aes.BlockSize
	raw := append(bytes.Clone(text), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(raw, raw)
	return hex.AppendEncode(nil, raw), true
}

// Decrypt is the inverse of Encrypt. Whatever that did not make of some text, it returns as it is, and reports false.
func Decrypt(dataID, dataKey string, stored []byte) (text []byte, ok bool) {
	if dataKey == "" || !Applies(dataID) {
		return stored, false
	}
	block, iv := parse(dataKey)
	raw, err := hex.AppendDecode(nil, stored)
	if block == nil || err != nil || len(raw) == 0 || len(raw)%aes.BlockSize != 0 {
		return stored, false
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(raw, raw)
	padding := int(raw[len(raw)-1])
	text, padded := bytes.CutSuffix(raw, bytes.Repeat([]byte{byte(padding)}, padding))
	if !padded || padding == 0 || padding > aes.BlockSize || len(text) == 0 || !utf8.Valid(text) {
		return stored, false
	}
	return text, true
}
