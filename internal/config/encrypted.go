package config

import (
	"cmp"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// A config that is named for Nacos's AES plug-in is stored encrypted, as a Nacos with that plug-in stores it.
// Its MD5 and Size are those of the ciphertext, which SDKs get. Everyone else deals in the text: a Document
// has it, SHA256 is its digest, and a change that comes without a data key is taken to hold it.

// encryption is what a Document was decrypted from.
type encryption struct{ ciphertext, dataKey string }

// decrypted returns a version with its text, given its stored content.
func decrypted(v Version, stored []byte) Document {
	text, opened := aesplugin.Decrypt(v.DataID, v.EncryptedDataKey, stored)
	doc := Document{Version: v, Content: string(text)}
	if opened {
		doc.from, doc.EncryptedDataKey = encryption{string(stored), v.EncryptedDataKey}, ""
	}
	return doc
}

// AsStored returns the document as SDKs get it: with its ciphertext and data key, if it has them.
func (d Document) AsStored() Document {
	if d.from.dataKey != "" {
		d.Content, d.EncryptedDataKey = d.from.ciphertext, d.from.dataKey
	}
	return d
}

// StoredMD5 returns the md5 of the version that pick chooses, if the given one is that of its text.
// Otherwise it returns the given one. Clients that never see the ciphertext cannot know its md5.
func (s *Store) StoredMD5(key Key, md5 string, pick func(*Config) *Version) string {
	if md5 == "" || !aesplugin.Applies(key.DataID) {
		return md5
	}
	if doc, err := s.Read(key, pick); err == nil && MD5([]byte(doc.Content)) == md5 {
		return doc.MD5
	}
	return md5
}

// encrypt returns the changes as they are to be stored. It leaves alone those that it has returned before.
func (s *Store) encrypt(changes []Change) (_ []Change, err error) {
	named := func(c Change) bool { return !c.Delete && aesplugin.Applies(c.Key.DataID) }
	if !slices.ContainsFunc(changes, named) {
		return changes, nil
	}
	changes = slices.Clone(changes)
	for i := 0; i < len(changes) && err == nil; i++ {
		if named(changes[i]) {
			changes[i], err = s.encryptOne(changes[i])
		}
	}
	return changes, err
}

func (s *Store) encryptOne(c Change) (Change, error) {
	if err := s.limits.Validate(c); err != nil {
		return c, err
	}
	replaced := func(now *Config) *Version { return cmp.Or(now.Current(c.Gray), Main(now)) }
	c.IfMD5 = s.StoredMD5(c.Key, c.IfMD5, replaced)
	if c.Meta.EncryptedDataKey == "" {
		current, _ := s.Read(c.Key, replaced) // It is zero for a new config.
		switch stored := current.AsStored(); {
		case stored.EncryptedDataKey != "" && stored.Content == string(c.Content):
			c.Meta.EncryptedDataKey = stored.EncryptedDataKey
		case current.EncryptedDataKey != "": // Its readers have a plug-in that would not understand ours.
			return c, fault.New(fault.Conflict, "cipher.other-plugin", c.Key)
		case s.inClear(c.Key, current): // Its readers may have no plug-in.
		default:
			c.Meta.EncryptedDataKey = aesplugin.NewKey()
			c.Content, _ = aesplugin.Encrypt(c.Key.DataID, c.Meta.EncryptedDataKey, c.Content)
		}
	}
	c.TextSHA256 = textSHA256(c.Key, c.Meta, c.Content)
	return c, nil
}

// inClear reports whether a config is stored as text, or was until its deletion: by the first release, or by a Nacos without the plug-in.
func (s *Store) inClear(key Key, current Document) bool {
	if current.ID == 0 {
		current, _ = s.Find(key, func(v Version) bool { return v.Op != Deleted && v.Gray == "" }) // It is zero without a history.
	}
	return current.ID != 0 && current.AsStored().EncryptedDataKey == ""
}

// textSHA256 returns the digest of what content decrypts to, or "" if it does not.
func textSHA256(key Key, meta Meta, content []byte) string {
	if text, opened := aesplugin.Decrypt(key.DataID, meta.EncryptedDataKey, content); opened {
		return SHA256(text)
	}
	return ""
}

// sha256 is the digest that the change's version will have.
func (c Change) sha256() string {
	if c.TextSHA256 != "" {
		return c.TextSHA256
	}
	return SHA256(c.Content)
}
