package console

import (
	"encoding/json"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// stillAsSeen refuses a form whose values have changed since it was shown. It
// sends all of them back, and would undo the change.
func (c *call) stillAsSeen(now string) error {
	if c.checked("seen") && c.param("seen") != now {
		return c.errorf(fault.Conflict, "error.changed")
	}
	return nil
}

func fingerprint(values ...any) string {
	text, _ := json.Marshal(values) // They were stored as JSON.
	return config.SHA256(text)
}

func seenEdit(edit catalog.Edit) string {
	return fingerprint(catalog.Edit{Weight: edit.Weight, Metadata: edit.Metadata})
}

func seenSettings(settings catalog.Settings) string {
	return fingerprint(settings.ProtectThreshold, fmt.Sprintf("%q", settings.Metadata)) // Nodes may differ in whether an empty map is nil.
}
