package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
)

// BackupSettings schedule backups.
type BackupSettings struct {
	BackupDir   string        `placeholder:"DIR" help:"Directory for scheduled backups, best on another disk. Off unless given."`
	BackupEvery time.Duration `default:"1h" help:"Time between scheduled backups."`
	BackupKeep  int           `default:"48" help:"Number of scheduled backups that are kept."`
}

func (n *Node) wireBackups() error {
	source := backup.NewSource(n.cluster, n.metrics)
	n.domain.Backups = source
	plan := backup.Plan{Dir: n.settings.BackupDir, Every: n.settings.BackupEvery, Keep: n.settings.BackupKeep}
	if plan.Dir == "" {
		return nil
	}
	if plan.Every < time.Second || plan.Keep < 1 {
		return errors.New("--backup-every must be 1s or more, and --backup-keep 1 or more")
	}
	schedule, err := backup.NewSchedule(source, plan, n.log, n.metrics)
	if err != nil {
		return fmt.Errorf("--backup-dir: %w", err)
	}
	n.background(func(ctx context.Context) {
		if n.AwaitReady(ctx) == nil {
			schedule.Run(ctx)
		}
	})
	return nil
}
