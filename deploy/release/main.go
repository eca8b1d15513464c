// Release builds Rollcall's archives and their checksums. Run it in the root of
// a clone: go run ./deploy/release
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

type release struct {
	Out     string   `default:"dist" type:"path" help:"Directory for the archives and SHA256SUMS."`
	Targets []string `arg:"" optional:"" help:"Platforms, as OS/ARCH (default: Linux, macOS and Windows, on amd64 and arm64)."`
}

func main() {
	command := kong.Parse(new(release))
	command.FatalIfErrorf(command.Run())
}

func (r *release) Run() error {
	if err := os.MkdirAll(r.Out, 0o750); err != nil {
		return err
	}
	if len(r.Targets) == 0 {
		r.Targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	}
	var sums []byte
	for _, target := range r.Targets {
		name, archive, err := build(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(r.Out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(r.Out, name))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(r.Out, "SHA256SUMS"), sums, 0o644)
}

// build returns a platform's archive, which is the same for one commit and one Go version.
func build(target string) (name string, archive []byte, err error) {
	system, arch, _ := strings.Cut(target, "/")
	env := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}
	program, ending, pack := "rollcall", ".tar.gz", packTar
	if system == "windows" {
		program, ending, pack = "rollcall.exe", ".zip", packZip
	}
	binary, err := compile(env)
	if err != nil {
		return "", nil, err
	}
	version, committed, errVersion := describe(binary)
	notices, errNotices := licences(env)
	files, errManual := manual()
	if err := cmp.Or(errVersion, errNotices, errManual); err != nil {
		return "", nil, err
	}
	files = append(files, file{program, 0o755, binary}, file{"THIRD-PARTY-LICENSES", 0o644, notices})
	name = strings.Join([]string{"rollcall", version, system, arch}, "_")
	archive, err = pack(name, committed, files)
	return name + ending, archive, err
}

func output(env []string, line ...string) (string, error) {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", line[0], line[1], err)
	}
	return strings.TrimSpace(string(out)), nil
}

func compile(env []string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "rollcall-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rollcall")
	if _, err := output(env, "go", "build", "-buildvcs=true", "-trimpath", "-ldflags=-s -w", "-o", path, "./cmd/rollcall"); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// describe returns the version that the binary prints, and the time of its commit.
func describe(binary []byte) (version string, committed time.Time, err error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", committed, err
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			committed, err = time.Parse(time.RFC3339, setting.Value)
			return info.Main.Version, committed, err
		}
	}
	return "", committed, fmt.Errorf("the binary's version is %s: a release is built in a plain git clone", info.Main.Version)
}

// manual returns the files that go with every binary.
func manual() (files []file, err error) {
	listed, err := output(nil, "git", "ls-files", "LICENSE", "README*", "CHANGELOG.md", "docs", "examples", "deploy/helm", "deploy/monitoring", "deploy/systemd")
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(listed, "\n") {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, content})
	}
	return files, nil
}

// licences gathers the terms of every module that is linked in, which must go with a binary.
func licences(env []string) (text []byte, err error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}"
	listed, err := output(env, "go", "list", "-deps", "-f", format, "./cmd/rollcall")
	if err != nil {
		return nil, err
	}
	dirs := map[string]string{}
	for line := range strings.SplitSeq(listed, "\n") {
		module, dir, _ := strings.Cut(line, " ")
		dirs[module] = dir
	}
	if dirs["Go"], err = output(nil, "go", "env", "GOROOT"); err != nil {
		return nil, err
	}
	for _, module := range slices.Sorted(maps.Keys(dirs)) {
		text = fmt.Appendf(text, "==== %s\n\n", module)
		for _, pattern := range []string{"LICEN[CS]E*", "COPYING*", "NOTICE*"} {
			paths, _ := filepath.Glob(filepath.Join(dirs[module], pattern)) // The patterns are sound.
			for _, path := range paths {
				if terms, err := os.ReadFile(path); err == nil { // Otherwise it is a directory.
					text = append(append(text, terms...), '\n')
				}
			}
		}
	}
	return text, nil
}

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

func packTar(dir string, modified time.Time, files []file) ([]byte, error) {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	w := tar.NewWriter(packed)
	for _, f := range files {
		err := w.WriteHeader(&tar.Header{Name: path.Join(dir, f.name), Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified})
		if err == nil {
			_, err = w.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), packed.Close())
	return archive.Bytes(), err
}

func packZip(dir string, modified time.Time, files []file) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range files {
		header := &zip.FileHeader{Name: path.Join(dir, f.name), Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := w.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
