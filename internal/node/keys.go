package node

import (
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
)

// loadKeys comes before the data directory is touched.
func (n *Node) loadKeys() (err error) {
	s := n.settings
	if n.keys, err = seal.NewKeys(s.DataKey, s.OldDataKey); err != nil {
		return err
	}
	if n.recipients, err = backup.ParseRecipients(s.BackupRecipients); err != nil {
		return fmt.Errorf("--backup-recipients: %w", err)
	}
	n.onStart(func() error {
		if id := n.keys.ID(); id != "" {
			n.log.Info("the data is sealed: keep the data key safe, for no file or backup opens without it", "key", id)
		} else if n.exposed() {
			n.log.Warn("configs and credentials are stored unencrypted: set " + seal.KeyVariable)
		}
		if s.OldClusterSecret != "" {
			n.log.Warn("the old cluster secret is still accepted: remove ROLLCALL_OLD_CLUSTER_SECRET once every node has the new one")
		}
		return nil
	})
	return nil
}
