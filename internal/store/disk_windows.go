package store

import "golang.org/x/sys/windows"

const errNoSpace = windows.ERROR_DISK_FULL

func diskSpace(dir string) (free, total uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	err = windows.GetDiskFreeSpaceEx(name, &free, &total, nil)
	return free, total, err
}

// SyncDir does nothing: Windows cannot flush a directory.
func SyncDir(string) error { return nil }
