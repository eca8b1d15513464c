package console

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryKindOfEventAndEveryFindingHasAName(t *testing.T) {
	messages := loadTexts()[english].Language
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
