package spring_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// A line is a generation of Spring Boot with its Spring Cloud and Alibaba: a profile in app/pom.xml.
type line string

const (
	boot2 line = "boot2" // It runs on Java 8.
	boot3 line = "boot3"
	boot4 line = "boot4"
)

// onEachLine runs a subtest for each line, side by side.
func onEachLine(t *testing.T, test func(*testing.T, line)) {
	t.Helper()
	for _, l := range []line{boot2, boot3, boot4} {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// A testApp says how to start one of the applications in app.
type testApp struct {
	line     line
	module   string // "servlet" unless set.
	name     string // Its spring.application.name.
	ip, home string // A new address and a new user.home unless set.
	// without leaves out each jar whose file name begins with one of these. "rollcall" is the starter.
	without []string
	args    []string
}

// start does not wait for the application.
func (a testApp) start(t *testing.T, registry string) *app {
	t.Helper()
	// With many JVMs starting at once, the SDK's first connection can miss its 3 s, which ends the start.
	command := harness.Java("-Dnacos.remote.client.grpc.server.check.timeout=30000",
		"-Duser.home="+cmp.Or(a.home, t.TempDir()), "-cp", a.classPath(t), "app.Application", "--spring.application.name="+a.name)
	if a.line == boot2 {
		command[0] = filepath.Join(cmp.Or(os.Getenv("JAVA8_HOME"), harness.BuildPath("jdk8")), "bin", "java")
		require.FileExists(t, command[0], "set JAVA8_HOME to a Java 8")
	}
	return startApp(t, a.name, cmp.Or(a.ip, harness.IP()), registry, append(command, a.args...))
}

func (a testApp) classPath(t *testing.T) string {
	t.Helper()
	starter, apps := harness.Path("java"), harness.Path("test", "spring", "app")
	mavenBuild(t, "starter", starter, "package", "-Dmaven.test.skip")
	mavenBuild(t, string(a.line), apps, "compile", "-P"+string(a.line), "-Dstarter="+starter)

	target := filepath.Join(apps, cmp.Or(a.module, "servlet"), "target", string(a.line))
	libraries, err := os.ReadFile(filepath.Join(target, "classpath"))
	require.NoError(t, err)
	own, err := filepath.Glob(filepath.Join(starter, "*", "target", "rollcall-*.jar"))
	require.NoError(t, err)
	jars := slices.DeleteFunc(append(filepath.SplitList(string(libraries)), own...), func(jar string) bool {
		return slices.ContainsFunc(a.without, func(prefix string) bool { return strings.HasPrefix(filepath.Base(jar), prefix) })
	})
	return strings.Join(append(jars, filepath.Join(target, "classes")), string(filepath.ListSeparator))
}
