package config

import "strings"

// Source names where the files of a release are kept, such as a folder of a
// repository. It is empty if that is not known.
type Source string

// directoryPrefix starts the Source of files that are in no known repository.
const directoryPrefix = "dir:"

// DirectorySource is the Source of files that are known only by their path.
func DirectorySource(path string) Source { return Source(directoryPrefix + path) }

// Stable reports whether every checkout of the files has this Source, so that
// another stable one is of other files.
func (s Source) Stable() bool { return s != "" && !strings.HasPrefix(string(s), directoryPrefix) }
