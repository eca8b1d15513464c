package node

import (
	"github.com/rollcall-registry/rollcall/internal/migrate/ledger"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (n *Node) wireMigrations() error {
	n.ops.Migrations = ops.NewMigrations(n.gate, ledger.New(n.cluster.Log()))
	return nil
}
