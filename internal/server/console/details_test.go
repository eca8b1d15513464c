package console

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestDetailsAreTranslatedButUsersWordsAreNot(t *testing.T) {
	all := loadTexts()
	for _, c := range []struct {
		kind                 timeline.Kind
		client, detail, want string
	}{
		{timeline.Registered, "a", "version 2", "version 2"},
		{timeline.ConfigPublished, "a", "version 2 (staged): it beats", "版本 2（灰度）: it beats"},
		{timeline.ConfigPublished, "a", "version 2: {1} (a): b was removed", "版本 2: {1} (a): b was removed"},
		{timeline.Rollout, "", "version 3: every step was confirmed", "版本 3: 每一步均已确认"},
		{timeline.Rollout, "a", "version 3: every step was confirmed", "版本 3: every step was confirmed"},
		{timeline.Edited, "a", "metadata keys it was removed", "metadata keys it was removed"},
	} {
		event := timeline.Event{Kind: c.kind, Client: c.client, Detail: message.Detail{Text: c.detail}}
		assert.Equal(t, c.want, newPhrasebook(all[english], all[chinese]).detail(all[english], event))
		assert.Equal(t, c.detail, newPhrasebook(all[english], all[english]).detail(all[english], event))
	}
}

func TestThePhrasesAreTheServersOwn(t *testing.T) {
	var source strings.Builder
	internal := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(internal, ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			var content []byte
			content, err = fs.ReadFile(internal, name)
			source.Write(content)
		}
		return err
	}))
	all := loadTexts()
	for _, name := range all[english].Family("detail") {
		for _, words := range regexp.MustCompile(`\{\d\}|[;:()%]`).Split(all[english].word("detail", name), -1) {
			said := strings.Contains(source.String(), strings.TrimSpace(words))
			assert.True(t, said, "the server no longer says %q: change detail.%s in internal/server/console/messages", words, name)
		}
	}
}
