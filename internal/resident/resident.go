// Package resident keeps down the memory that a node holds beyond its data.
package resident

import (
	"os"
	"runtime/debug"
)

// gcPercent lets the heap grow to one and a half times what is live, where Go's
// default is twice. Most of a node's heap is instances, which stay.
const gcPercent = 50

// Settle is called by the server's process once it has started. It gives back
// what only the start needed, which an idle node would keep for good.
func Settle() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	debug.FreeOSMemory()
	releaseProgram()
}
