package ops

import "time"

// BackupRequest is the request of DownloadBackup.
type BackupRequest struct {
	AllowStale bool `query:"allowStale" doc:"Take the node's data even if it is out of touch with the leader."`
}

// Waits implements Waiter: the node reads and checks its data before it answers.
func (BackupRequest) Waits() time.Duration { return 4 * time.Minute }

// DownloadBackup hands out the durable data, secrets included. The file must be written once.
var DownloadBackup = declare(Spec{
	Access: Admin, Route: "GET /backup", ID: "download-backup", Summary: "Download a backup of the durable data",
	Description: "The file holds every secret of the cluster. A reader that stalls for a minute is cut off.",
}, func(c call, in BackupRequest) (File, error) {
	write, err := c.Backups.Download(c, in.AllowStale, c.Events)
	return File{Name: "rollcall.backup", Type: "application/octet-stream", Write: write}, err
})
