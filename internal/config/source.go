package config

import "strings"

// Source names where the files of a release are kept, such as a folder of a
// repository. It is empty if that is not known.
type Source string

// These start the Source of files whose repository has no name.
const (
	directoryPrefix = "dir:"
	commitPrefix    = "commit:"
)

// DirectorySource is the Source of files that are known only by their path.
func DirectorySource(path string) Source { return Source(directoryPrefix + path) }

// CommitSource is the Source of a folder in a repository that is known only by its first commit.
func CommitSource(commitAndFolder string) Source { return Source(commitPrefix + commitAndFolder) }

// The kinds of Source, from the one that says least.
const (
	unknownSource = iota
	directorySource
	commitSource
	namedSource
)

func (s Source) kind() int {
	switch {
	case s == "":
		return unknownSource
	case strings.HasPrefix(string(s), directoryPrefix):
		return directorySource
	case strings.HasPrefix(string(s), commitPrefix):
		return commitSource
	}
	return namedSource
}

// Comparable reports whether two sources are equal exactly if their files are of one origin.
func (s Source) Comparable(other Source) bool {
	return s.kind() == other.kind() && s.kind() > directorySource
}

// SaysMore reports whether s tells files apart better than other does.
func (s Source) SaysMore(other Source) bool { return s.kind() > other.kind() }
