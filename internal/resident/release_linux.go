package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Release takes the pages of a mapped file out of this process. They stay in
// the system's cache, and return when they are read. The caller must keep the
// mapping in place meanwhile, and must never have written to it.
func Release(start, length uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, length, unix.MADV_DONTNEED) // If it fails, they stay.
}

// releaseProgram releases the program's code and constants, of which the
// libraries' init functions touch megabytes that are never needed again.
func releaseProgram() {
	program, errProgram := os.Executable()
	mappings, errMappings := os.ReadFile("/proc/self/smaps")
	if errProgram != nil || errMappings != nil {
		return
	}
	var start, end uintptr
	ours := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			ours = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+program+"\n")
		case ours && len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0":
			// A loader or a debugger has written to none of it.
			Release(start, end-start)
		}
	}
}
