package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// The languages, as HTML names them.
const (
	english = "en"
	chinese = "zh-CN"
)

// texts are the messages of one language: the server's, and those in messages/.
type texts struct{ message.Language }

func loadTexts() map[string]texts {
	en, zh := message.Load(files)
	return map[string]texts{english: {en}, chinese: {zh}}
}

// word translates one of the server's stable words, such as a cause. One that
// has no message is shown as it is.
func (t texts) word(family string, word any) string {
	text := fmt.Sprint(word)
	return cmp.Or(t.Language[family+"."+text], text)
}

// duration rounds to one unit.
func (t texts) duration(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return t.Format("unit.seconds", int(d.Round(time.Second).Seconds()))
	case d < 2*time.Hour:
		return t.Format("unit.minutes", int(d.Round(time.Minute).Minutes()))
	default:
		return t.Format("unit.hours", int(d.Round(time.Hour).Hours()))
	}
}

// languageOf prefers the user's choice, and else the first of ours that the browser asks for.
func languageOf(r *http.Request) string {
	wishes := r.Header.Get("Accept-Language")
	if chosen, err := r.Cookie(languageCookie); err == nil {
		wishes = chosen.Value
	}
	for wish := range strings.SplitSeq(strings.ToLower(wishes), ",") {
		switch wish = strings.TrimSpace(wish); {
		case strings.HasPrefix(wish, "zh"):
			return chinese
		case strings.HasPrefix(wish, "en"):
			return english
		}
	}
	return english
}
