package cli

import (
	"context"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// sourceOf names a directory by its Git repository and its place in it, so that
// every checkout has the same name. Without Git, it is the path.
func sourceOf(ctx context.Context, dir string) config.Source {
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = dir
		out, _ := cmd.Output() // A failure prints nothing here.
		return strings.TrimSpace(string(out))
	}
	folder := git("rev-parse", "--show-prefix")
	if repository := repositoryName(git("config", "--local", "--get", "remote.origin.url")); repository != "" {
		return config.Source(path.Join(repository, folder))
	}
	if git("rev-parse", "--is-shallow-repository") == "false" { // A shallow clone lacks the first commit.
		if first := git("rev-list", "--first-parent", "--max-parents=0", "HEAD"); first != "" {
			return config.CommitSource(path.Join(first, folder))
		}
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return config.DirectorySource(absolute)
	}
	return ""
}

// repositoryName is what the SSH and the HTTPS address of a repository have in
// common. It never holds credentials, and is "" for a remote on this machine.
func repositoryName(remote string) string {
	if host, rest, short := strings.Cut(remote, ":"); short && !strings.HasPrefix(rest, "//") {
		remote = "ssh://" + host + "/" + rest
	}
	u, err := url.Parse(remote)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(path.Join(u.Hostname(), u.Path), ".git"))
}
