// Package syntax_test compares the server's syntax check with the parsers of
// Spring Cloud Alibaba and the JDK.
package syntax_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var typos = flag.Int("typos", 1500, "how many random typos to try in each format")

// A springVersion is Spring Boot and the Spring Cloud Alibaba that goes with it.
type springVersion struct{ boot, alibaba string }

// These have SnakeYAML 1.30 and 2.4.
var springVersions = []springVersion{{"2.7.18", "2021.0.6.2"}, {"3.5.16", "2025.0.0.0"}}

// keystrokes are what a typo inserts.
var keystrokes = append(strings.Split("\t :\"'\\#-[]{},&*!@%?|><=/.u`\n\a\u00a0\u200b：", ""),
	": ", " #", "- ", "\n\t", "\n\t\n", `\u`, `\/`, "${A}", "//", "<<")

// oddities are what no single typo makes of the files in testdata.
var oddities = map[string][]string{
	"yaml": {
		"a:\t1\n", "a: \"x\"\t\n", "a: 1\n\t\nb: 2\n", "a: 1\n\t# c\nb: 2\n", "a: 1\t\n", "a: |\n  \tx\n  y\n", "a: 'C:\\'\n",
		"1: a\n\"1\": b\n", "yes: a\ntrue: b\n", "~: 1\n", "a:\n- on: 1\n", "? [a]\n: 1\n", "- a\n", "x\n", "a: 1\n---\n",
		"a: &x.y 1\n", "a: &a [*a]\n", "a: 1\n<<: 3\n", "a: <<\n", "a: !X 1\n", "a: !!int x\n", "a: !!str 1\n", "a: !!binary x\n",
		"a: 2020-13-45\n", "a: =\n", "a: 😀\n", "%YAML 1.2\n---\na: 1\n",
	},
	"json": {"[1]", "null", "1", `{"a":1} // c`, `/* c */{"a":1}`, `{"a":1}{"b":2}`, `{"a":1,"a":2}`, `{"a":1,}`},
	"xml": {
		`<a b="1" b="2"/>`, `<a>&nbsp;</a>`, `<?xml version="1.1"?><a/>`, `<x:a/>`, `<a>]]></a>`, `<a>&#0;</a>`,
		`<?xml version="1.0" encoding="UTF-16"?><a/>`, `<?xml version="1.0" encoding="GBK"?><a>中</a>`,
		`<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`,
	},
	"properties": {`a=\u12`, `a=\u+123`, `a=\`, `a=\uu0041`, "# c\\\n\\u", `# \users`},
}

// variants returns a sound file in several spellings, and with one mistake or none.
func variants(t *testing.T, kind string) []string {
	t.Helper()
	file, err := os.ReadFile(filepath.Join("testdata", "app."+kind))
	require.NoError(t, err)
	sound := []rune(string(file))
	texts := []string{string(file), "\ufeff" + strings.ReplaceAll(string(file), "\n", "\r\n")}
	texts = append(texts, oddities[kind]...)
	for i := range sound {
		texts = append(texts, string(sound[:i])+string(sound[i+1:]), string(sound[:i])+"\t"+string(sound[i:]))
	}
	lines := strings.SplitAfter(string(file), "\n")
	for i, line := range lines {
		texts = append(texts, strings.Join(slices.Insert(slices.Clone(lines), i, line), ""))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range *typos {
		i := random.IntN(len(sound) + 1)
		texts = append(texts, string(sound[:i])+keystrokes[random.IntN(len(keystrokes))]+string(sound[i:]))
	}
	return texts
}

// parse returns what java/Parse.java says of each text.
func (v springVersion) parse(t *testing.T, kind string, texts []string) []string {
	t.Helper()
	name := "syntax-" + v.boot
	dir := harness.BuildPath(name)
	classpath := dir + ":" + filepath.Join(dir, "*")
	unlock := harness.Lock(t, "maven")
	harness.Build(t, name, harness.Path("test", "syntax", "java"),
		harness.Maven("dependency:copy-dependencies", "-Dboot="+v.boot, "-Dalibaba="+v.alibaba, "-Dout="+dir),
		[]string{"javac", "-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path", "-Werror", "-proc:none", "-cp", classpath, "-d", dir, "Parse.java"})
	unlock()
	var questions bytes.Buffer
	for _, text := range texts {
		fmt.Fprintln(&questions, kind, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	line := harness.Java("-Dfile.encoding=UTF-8", "-cp", classpath, "Parse")
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Stdin = &questions
	out, err := cmd.Output()
	require.NoError(t, err)
	verdicts := regexp.MustCompile(`(?m)^(loads|refuses).*`).FindAllString(string(out), -1)
	require.Len(t, verdicts, len(texts))
	return verdicts
}

// check asks the server what `config put --dry-run` would.
func check(t *testing.T, n *harness.Node, kind, text string) (refused, warned bool, answer string) {
	t.Helper()
	body, err := json.Marshal(map[string]any{"content": text, "dryRun": true})
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, n.URL()+"/api/v1/config?dataId=app."+kind, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	if response.StatusCode != http.StatusOK {
		require.Contains(t, string(body), "config-syntax")
		return true, false, string(body)
	}
	var outcome struct{ Warnings []string }
	require.NoError(t, json.Unmarshal(body, &outcome))
	return false, len(outcome.Warnings) > 0, fmt.Sprint(outcome.Warnings)
}

func TestTheSyntaxCheckAgreesWithSpringAndTheJDK(t *testing.T) {
	n := harness.StartNode(t)
	for kind := range oddities {
		t.Run(kind, func(t *testing.T) {
			texts := variants(t, kind)
			var parsers [][]string
			for _, version := range springVersions {
				parsers = append(parsers, version.parse(t, kind, texts))
			}
			if kind == "properties" { // Spring has a parser of its own for these, and takes the JDK's for XML.
				parsers = append(parsers, springVersions[0].parse(t, "jdk-properties", texts))
			}
			loaded := 0
			for i, text := range texts {
				refusal := ""
				for _, verdicts := range parsers {
					if verdicts[i] != "loads" {
						refusal = verdicts[i]
					}
				}
				refused, warned, answer := check(t, n, kind, text)
				switch {
				case refusal != "" && !refused && !warned:
					t.Errorf("%q passes without a word, and Java %s", text, refusal)
				case refusal == "" && refused:
					t.Errorf("%q loads in Java, and is refused: %s", text, answer)
				case i == 0:
					require.False(t, refused || warned, "the sound file: %s %s", answer, refusal)
				}
				if refusal == "" {
					loaded++
				}
			}
			t.Logf("%d of %d texts load", loaded, len(texts))
			require.Less(t, loaded, len(texts))
		})
	}
}
