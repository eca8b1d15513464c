package node

import (
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
)

func (n *Node) wireMigrations() error {
	n.domain.Ledger = ledger.New(n.cluster.Log())
	return nil
}
