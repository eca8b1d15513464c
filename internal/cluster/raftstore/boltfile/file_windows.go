package boltfile

import "os"

// Allocated is the space that a file takes on the disk, or zero if it cannot be looked at.
func Allocated(path string) int64 { return Length(path) }

// SyncDir does nothing: Windows cannot flush a directory.
func SyncDir(string) error { return nil }

func abandon(file *os.File) error { return file.Close() }
