package message_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

const (
	internal = "../.."
	console  = internal + "/server/console"
)

// lines returns every line of the server's and the console's messages.
func lines(t *testing.T) (all []string) {
	for _, pattern := range []string{"texts/*", console + "/messages/*"} {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, name := range names {
			content, err := os.ReadFile(name)
			require.NoError(t, err)
			all = append(all, strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })...)
		}
	}
	return all
}

// sources returns the product's Go files and templates by name.
func sources(t *testing.T) map[string]string {
	all := map[string]string{}
	require.NoError(t, filepath.WalkDir(internal, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".html") {
			content, err := os.ReadFile(name)
			all[name] = string(content)
			return err
		}
		return err
	}))
	return all
}

// places returns the numbers of the arguments that some words use.
func places(words string) (numbers []int) {
	for _, found := range regexp.MustCompile(`\{(\d)(:q)?\}`).FindAllStringSubmatch(strings.ReplaceAll(words, "{n}", "{1}"), -1) {
		numbers = append(numbers, int(found[1][0]-'0'))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func TestEveryMessageIsInBothLanguages(t *testing.T) {
	seen := map[string]bool{}
	for _, line := range lines(t) {
		parts := strings.Split(line, " | ")
		require.Len(t, parts, 3, line)
		assert.False(t, seen[parts[0]], "%s is there twice", parts[0])
		if !strings.HasPrefix(line, "parser.") { // Their English is a library's own, passed whole.
			assert.Equal(t, places(parts[1]), places(parts[2]), line)
		}
		seen[parts[0]] = true
		if regexp.MustCompile(`[a-z]{2} [a-z]`).MatchString(parts[1]) {
			assert.Regexp(t, `\p{Han}`, parts[2], line)
		}
	}
}

func TestEveryMessageIsUsed(t *testing.T) {
	quoted := map[string]bool{}
	for _, content := range sources(t) {
		for _, found := range regexp.MustCompile(`(word[ (]|Family\(|Define\([\w.]+, )?"([a-z][a-z0-9.-]*)"`).FindAllStringSubmatch(content, -1) {
			switch {
			case found[1] == "":
				quoted[found[2]] = true
			case strings.HasPrefix(found[1], "Define"):
				quoted["error."+found[2]] = true
			default:
				quoted[found[2]+"."] = true
			}
		}
	}
	for _, line := range lines(t) {
		code, _, _ := strings.Cut(line, " | ")
		family, _, _ := strings.Cut(code, ".")
		if !quoted[code] && !quoted[family+"."] {
			t.Errorf("%s is not used", code)
		}
	}
}

func TestEveryCodeHasWordsForItsArguments(t *testing.T) {
	server, _ := message.Load()
	all, _ := message.Load(os.DirFS(console))
	isCode := regexp.MustCompile(`^[a-z]+\.[a-z0-9-]+$`)
	for name, content := range sources(t) {
		known := server
		if strings.HasPrefix(name, console) {
			known = all
			for _, used := range regexp.MustCompile(`"([a-z]+\.[a-z-]+)"`).FindAllStringSubmatch(content, -1) {
				if code := used[1]; code != "orders.yaml" && code != "manifest.json" {
					assert.NotEmpty(t, known[code], "%s in %s", code, name)
				}
			}
		}
		if !strings.HasSuffix(name, ".go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, content, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				continue
			}
			function := types.ExprString(call.Fun)
			at, words := map[string]int{"message.New": 0, "message.NewDetail": 0, "fault.New": 1, "fault.Define": 1}[function]
			if !words && !strings.HasSuffix(function, ".With") || len(call.Args) <= at {
				continue
			}
			code, err := strconv.Unquote(types.ExprString(call.Args[at]))
			if function == "fault.Define" {
				code = "error." + code
			}
			if err != nil || !words && !isCode.MatchString(code) { // It is computed, or another With.
				continue
			}
			assert.NotEmpty(t, known[code], "%s in %s", code, name)
			if used := places(known[code]); !call.Ellipsis.IsValid() {
				assert.LessOrEqual(t, slices.Max(append(used, 0)), len(call.Args)-at-1, "the arguments of %s in %s", code, name)
			}
		}
	}
}
