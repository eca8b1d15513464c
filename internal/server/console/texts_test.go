package console

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryMessageIsInBothLanguages(t *testing.T) {
	seen := map[string]bool{}
	places := func(text string) []string {
		found := regexp.MustCompile(`\{\d\}`).FindAllString(strings.ReplaceAll(text, "{n}", "{1}"), -1)
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	for name, content := range embedded("messages") {
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			parts := strings.Split(line, " | ")
			require.Len(t, parts, 3, "%s: %s", name, line)
			assert.False(t, seen[parts[0]], "%s is there twice", parts[0])
			assert.Equal(t, places(parts[1]), places(parts[2]), line)
			if seen[parts[0]] = true; regexp.MustCompile(`[a-z]{2} [a-z]`).MatchString(parts[1]) {
				assert.Regexp(t, `\p{Han}`, parts[2], line)
			}
		}
	}
}

func TestEveryMessageThatIsUsedExistsAndTheReverse(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"*.go", "templates/*"} {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			content, err := os.ReadFile(name)
			require.NoError(t, err)
			source.Write(content)
		}
	}
	messages := loadTexts()[english]
	for _, used := range regexp.MustCompile(`"([a-z]+\.[a-z-]+)"`).FindAllStringSubmatch(source.String(), -1) {
		if key := used[1]; key != "orders.yaml" && key != "manifest.json" {
			assert.NotEmpty(t, messages[key], key)
		}
	}
	for key := range messages {
		family, _, _ := strings.Cut(key, ".")
		uses := []string{`"` + key + `"`, `word "` + family + `"`, `word("` + family + `"`, `"` + family + `."`}
		assert.True(t, slices.ContainsFunc(uses, func(use string) bool { return strings.Contains(source.String(), use) }), "%s is not used", key)
	}
}

func TestEveryKindOfEventAndEveryFindingHasAName(t *testing.T) {
	messages := loadTexts()[english]
	for family, file := range map[string]string{"kind": "../../timeline/event.go", "finding": "../../naming/diagnosis/diagnosis.go", "fault": "../../base/fault/fault.go"} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		words := regexp.MustCompile(`(?:Kind|Cause) = "(.+?)"`).FindAllStringSubmatch(string(content), -1)
		require.NotEmpty(t, words)
		for _, word := range words {
			assert.NotEmpty(t, messages[family+"."+word[1]], "add %s.%s to a file in internal/server/console/messages", family, word[1])
		}
	}
}
