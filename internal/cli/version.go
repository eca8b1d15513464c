package cli

import (
	"runtime"

	"github.com/rollcall-registry/rollcall/internal/base/version"
)

type versionCmd struct {
	JSON bool `help:"Print JSON."`
}

func (c *versionCmd) Run(t *terminal) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if c.JSON {
		t.json(map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
	} else {
		t.printf("rollcall %s %s %s", version.String(), runtime.Version(), platform)
	}
	return nil
}
