// Package sdk_test drives the built binary with the official Nacos SDKs. Each
// runs in a driver process; drivers/protocol says how the tests talk to those.
package sdk_test

import (
	"path/filepath"
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// An sdk is one version of one official client.
type sdk struct {
	name string
	// build installs the SDK, builds its driver and returns the command line.
	build func(t testing.TB) []string

	// ignoresEmptyLists is set if the SDK keeps its last list then, whatever its settings.
	ignoresEmptyLists bool
	// hasNoFallback is set if it does not read its snapshot when no server answers.
	hasNoFallback bool
}

var (
	java1  = javaSDK("1.4.8")
	java2  = javaSDK("2.5.2")
	java3  = javaSDK("3.1.1")
	go1    = goSDK("gov1")
	go2    = goSDK("gov2")
	python = sdk{name: "python", build: buildPython, hasNoFallback: true}
	nodejs = sdk{name: "node", build: buildNode, ignoresEmptyLists: true}

	allSDKs = []sdk{python, java1, java2, java3, go1, go2, nodejs} // The slowest first.
)

// forEach runs test with each SDK, in parallel.
func forEach(t *testing.T, sdks []sdk, test func(*testing.T, sdk)) {
	t.Helper()
	for _, s := range sdks {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

func source(elem ...string) string {
	return harness.Path("test", "sdk", "drivers", filepath.Join(elem...))
}

func javaSDK(version string) sdk {
	name := "java-" + version
	return sdk{name: name, build: func(t testing.TB) []string {
		t.Helper()
		dir := harness.BuildPath(name)
		classpath := dir + ":" + filepath.Join(dir, "*")
		// Maven's local repository is not safe for two downloads at once.
		defer harness.Lock(t, "maven")()
		harness.Build(t, name, source("java"),
			harness.Maven("dependency:copy-dependencies", "-Dnacos.version="+version, "-Dout="+dir),
			[]string{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", dir, "Driver.java"})
		return harness.Java("-cp", classpath, "Driver")
	}}
}

func goSDK(name string) sdk {
	return sdk{name: name, build: func(t testing.TB) []string {
		t.Helper()
		bin := harness.BuildPath(name)
		harness.Build(t, name, source(name), []string{"go", "build", "-o", bin, "."})
		return []string{bin}
	}}
}

func buildPython(t testing.TB) []string {
	t.Helper()
	venv := harness.BuildPath("python")
	interpreter := filepath.Join(venv, "bin", "python")
	harness.Build(t, "python", source("python"),
		[]string{"python3", "-m", "venv", venv},
		[]string{interpreter, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt"})
	return []string{interpreter, source("python", "driver.py")}
}

func buildNode(t testing.TB) []string {
	t.Helper()
	harness.Build(t, "node", source("node"), []string{"npm", "ci", "--ignore-scripts", "--no-audit", "--prefer-offline"})
	return []string{"node", source("node", "driver.js")}
}
