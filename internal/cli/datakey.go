package cli

import (
	"bytes"
	"fmt"
	"os"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// dataKeys reads the keys from the environment, as serve does.
func dataKeys() (seal.Keys, error) {
	current, err := secret(seal.KeyVariable)
	if err != nil {
		return seal.Keys{}, err
	}
	old, err := secret(seal.OldKeyVariable)
	if err != nil {
		return seal.Keys{}, err
	}
	return seal.NewKeys(current, old)
}

// keysOf returns the keys with which to leave a file for the node in dir, or to read one of its own.
func keysOf(dir string) (seal.Keys, error) {
	id, err := raftstore.KeyID(dir)
	if err != nil || id == "" {
		return seal.Keys{}, err
	}
	keys, err := dataKeys()
	if err != nil {
		return keys, err
	}
	if keys, err = keys.Only(id); err != nil {
		return keys, fmt.Errorf("data directory %s: %w", dir, err)
	}
	return keys, nil
}

// identityFlag is part of the commands that read a backup.
type identityFlag struct {
	Identity string `placeholder:"FILE" help:"File with an age identity, for a backup that went to an age recipient."`
}

func (f identityFlag) backupKeys() (keys backup.Keys, err error) {
	if keys.Data, err = dataKeys(); err != nil || f.Identity == "" {
		return keys, err
	}
	text, err := os.ReadFile(f.Identity)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err == nil {
		var tidy []byte
		for line := range bytes.Lines(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))) {
			tidy = append(append(tidy, bytes.TrimSpace(line)...), '\n')
		}
		keys.Identities, err = age.ParseIdentities(bytes.NewReader(tidy))
	}
	if err != nil {
		return keys, fmt.Errorf("--identity must name a file as age-keygen writes it: %w", err)
	}
	return keys, nil
}
