package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

const (
	resetFile    = "password-reset.json"
	resetVersion = 1
)

type resetRequest struct {
	Version int     `json:"version"`
	Account account `json:"account"`
}

// RequestReset leaves a user's new password in a node's data directory. The
// node puts it through the log when it next runs with a quorum: changing one
// node's copy of the state directly would set it apart from the others.
func RequestReset(dataDir string, keys seal.Keys, user, password string) error {
	if err := cmp.Or(checkName(user), CheckNewPassword(user, password)); err != nil {
		return err
	}
	hash, err := hashPassword(password, bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	text, err := json.Marshal(resetRequest{Version: resetVersion, Account: newAccount(user, hash)})
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	return writeSealed(filepath.Join(dataDir, resetFile), keys, text)
}

func (s *Service) carryOutReset(ctx context.Context) error {
	path := filepath.Join(s.options.DataDir, resetFile)
	text, err := readSealed(path, s.options.DataKeys)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var request resetRequest
	err = json.Unmarshal(text, &request)
	if err != nil || request.Version != resetVersion || checkHash(request.Account.Hash) != nil {
		return fmt.Errorf("%s is damaged or from a newer Rollcall: run `rollcall reset-password` again", path)
	}
	ctx = because(ctx, "password-reset", "access.password-reset", request.Account.Name)
	err = s.setPassword(ctx, passwordChange{account: request.Account})
	switch {
	case err == nil:
		s.options.Logger.Info("reset a password as the data directory asked", "user", request.Account.Name)
	case fault.KindOf(err) == fault.NotFound || fault.KindOf(err) == fault.Conflict:
		err = fmt.Errorf("reset a password: %w", err)
	default:
		return err
	}
	return errors.Join(err, os.Remove(path))
}
