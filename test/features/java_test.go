// Package features_test takes the less common parts of Nacos's API through
// their real clients, on three nodes.
package features_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// javaCommand builds a program of the folder java against an SDK.
func javaCommand(t *testing.T, program, sdk, version string, properties ...string) *exec.Cmd {
	t.Helper()
	name := "features-" + sdk + "-" + version
	dir := harness.BuildPath(name)
	classpath := dir + ":" + filepath.Join(dir, "*")
	defer harness.Lock(t, "maven")()
	harness.Build(t, name, harness.Path("test", "features", "java"),
		harness.Maven("dependency:copy-dependencies", "-Dsdk="+sdk, "-Dsdk.version="+version, "-Dout="+dir),
		[]string{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", classpath, "-sourcepath", ".", "-d", dir, program + ".java"})
	if *aesPlugin != "" {
		classpath += ":" + *aesPlugin
	}
	line := harness.Java(append(properties, "-Duser.home="+harness.ScratchDir(t), "-cp", classpath, program)...)
	return exec.CommandContext(t.Context(), line[0], line[1:]...)
}

// A jvm runs any number of clients of the Java SDK. java/Client.java has its commands.
type jvm struct {
	t        *testing.T
	ip       string // The address that its clients declare.
	commands io.Writer
	output   *os.File
	answers  *bufio.Reader
}

func startJVM(t *testing.T) *jvm {
	t.Helper()
	j := &jvm{t: t, ip: harness.IP()}
	cmd := javaCommand(t, "Client", "nacos-client", "3.1.1", "-Dcom.alibaba.nacos.client.local.ip="+j.ip,
		// A busy machine can miss the SDK's 3 s, and a repeated lock call has another answer.
		"-Dnacos.remote.client.grpc.timeout=60000", "-Dnacos.remote.client.grpc.server.check.timeout=30000")
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	t.Cleanup(func() { _ = output.Close() })
	cmd.Stdout, j.output, j.answers = input, output, bufio.NewReader(output)
	j.commands, err = cmd.StdinPipe()
	require.NoError(t, err)
	harness.StartProcess(t, cmd, harness.NewLog(t, "the Java SDK"))
	return j
}

// try returns the words of a command's result, or what the SDK threw.
func (j *jvm) try(words ...string) ([]string, error) {
	j.t.Helper()
	_, err := fmt.Fprintln(j.commands, strings.Join(words, " "))
	require.NoError(j.t, err)
	require.NoError(j.t, j.output.SetReadDeadline(time.Now().Add(harness.Patience)))
	answer, err := j.answers.ReadString('\n')
	require.NoError(j.t, err, "waiting for the answer to %v", words)
	if result, ok := strings.CutPrefix(answer, "ok "); ok {
		return strings.Fields(result), nil
	}
	return nil, errors.New(answer)
}

// do repeats a command while the SDK throws, as it does until it has a connection.
func (j *jvm) do(words ...string) (result []string) {
	j.t.Helper()
	harness.Eventually(j.t, strings.Join(words, " "), func() (err error) {
		result, err = j.try(words...)
		return err
	})
	return result
}

// await repeats a command until its result is want, in any order.
func (j *jvm) await(want []string, words ...string) {
	j.t.Helper()
	harness.Eventually(j.t, strings.Join(words, " "), func() error { return harness.Same(j.do(words...), want) })
}

// sees waits until a client's listener has been told just this.
func (j *jvm) sees(client string, want ...string) {
	j.t.Helper()
	j.await(want, "seen", client)
}

// change makes a write through the v1 API, again if an election is in its way.
func change(t *testing.T, node *harness.Node, method, path string, form url.Values) {
	t.Helper()
	harness.Eventually(t, method+" "+path, func() error {
		status, body, err := node.Do(method, "/nacos/v1"+path, form)
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}

func publish(t *testing.T, node *harness.Node, dataID, content string) {
	t.Helper()
	harness.Eventually(t, "publishing "+dataID, func() error { return node.Publish(dataID, content) })
}

func contains(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q is not in %q", part, text)
	}
	return nil
}
