package ops

import (
	"bytes"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
)

// archiveWait allows for planning and writing the largest archive.
const archiveWait = 10 * time.Minute

// PackConfigs returns a zip archive of the configs that the caller may read.
var PackConfigs = declare(Spec{Access: Filtered}, func(c call, in editor.Export) (File, error) {
	if len(in.IDs) == 0 && !in.OneBatch { // Nacos answers with an empty archive.
		if err := auth.RightsOf(c.who).RequireSome(auth.Config, in.Namespace, auth.Read); err != nil {
			return File{}, err
		}
	}
	write, packed, err := c.Editor.Export(c, c.who, in)
	scope := config.Key{Namespace: in.Namespace, Group: in.Group, DataID: in.DataID}
	if len(in.IDs) > 0 && len(packed) > 0 {
		scope = config.Key{Namespace: packed[0].Namespace}
	}
	if err == nil {
		c.noteExport("archive", scope, packed)
	}
	return File{Name: "configs.zip", Type: "application/zip", Write: write}, err
})

// ExportConfigs is PackConfigs for the API.
var ExportConfigs = declare(Spec{
	Access: Filtered, Route: "GET /configs/export", ID: "export-configs", Summary: "Export configs as a zip archive that Nacos can import",
}, func(c call, in ConfigSelection) (File, error) {
	return PackConfigs.run(c, editor.Export{Filter: in.filter()})
})

// ArchiveConfigs is PackConfigs for Nacos's API, which answers from memory and takes one batch.
var ArchiveConfigs = declare(Spec{Access: Filtered}, func(c call, in editor.Export) ([]byte, error) {
	var zipped bytes.Buffer
	in.OneBatch = true
	file, err := PackConfigs.run(c, in)
	if err == nil {
		err = file.Write(&zipped)
	}
	return zipped.Bytes(), err
})

// ConfigImport is a zip archive to import.
type ConfigImport struct {
	editor.Transfer
	RawBody []byte
}

// Waits implements Waiter.
func (ConfigImport) Waits() time.Duration { return archiveWait }

// ImportConfigs writes the configs of an archive.
var ImportConfigs = declare(Spec{
	Access: Operate, Route: "POST /configs/import", ID: "import-configs", Summary: "Import a zip archive of configs",
	Description: "All or nothing, unless the plan warns that it takes several steps.",
	MaxBody:     config.Limits.ArchiveFileBytes,
}, func(c call, in ConfigImport) (editor.Transferred, error) {
	return c.Editor.Import(c, c.who, in.RawBody, in.Transfer)
})

// ConfigRecovery is a zip archive of configs that were taken from a backup.
type ConfigRecovery struct {
	editor.Recovery
	RawBody []byte
}

// Waits implements Waiter.
func (ConfigRecovery) Waits() time.Duration { return archiveWait }

// RecoverConfigs puts configs back as a backup has them. The backup itself stays with the caller.
var RecoverConfigs = declare(Spec{
	Access: Operate, Route: "POST /configs/recover", ID: "recover-configs", Summary: "Put configs back as a backup or an export has them",
	Description: "The body is a zip archive, as from an export. Creating the namespace again takes an administrator.",
	MaxBody:     config.Limits.ArchiveFileBytes,
}, func(c call, in ConfigRecovery) (editor.Transferred, error) {
	return c.Editor.Recover(c, c.who, in.RawBody, in.Recovery)
})
