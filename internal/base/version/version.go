// Package version tells which build of Rollcall is running.
package version

import "runtime/debug"

// String returns the tag or the commit that the Go tool stamped on the binary.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
