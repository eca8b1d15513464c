package cli

import (
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

type adminPasswordCmd struct {
	DataDir string `default:"rollcall-data" type:"existingdir" placeholder:"DIR" help:"Data directory of the node whose log names the file (default: ${default})."`
}

func (*adminPasswordCmd) Help() string {
	return "A sealed directory needs ROLLCALL_DATA_KEY."
}

func (c *adminPasswordCmd) Run(t *terminal) error {
	keys, err := keysOf(c.DataDir)
	if err != nil {
		return err
	}
	password, err := auth.GeneratedPassword(c.DataDir, keys)
	if err != nil {
		return err
	}
	if password == "" {
		return fmt.Errorf("%s holds no generated password: another node made it, or it has been changed; rollcall reset-password sets a new one", c.DataDir)
	}
	t.printf("%s", password)
	return nil
}
