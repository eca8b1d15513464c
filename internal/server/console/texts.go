package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The languages, as HTML names them.
const (
	english = "en"
	chinese = "zh-CN"
)

// texts are the messages of one language, by key.
//
// A line in messages/ reads "key | English | Chinese". In a message {1}, {2}
// and so on stand for the arguments, and {n} for the first as a count. "one ~
// many" chooses by that count.
type texts map[string]string

func loadTexts() map[string]texts {
	all := map[string]texts{english: {}, chinese: {}}
	for _, content := range embedded("messages") {
		for line := range strings.Lines(string(content)) {
			if parts := strings.Split(strings.TrimSpace(line), " | "); len(parts) == 3 {
				all[english][parts[0]], all[chinese][parts[0]] = parts[1], parts[2]
			}
		}
	}
	return all
}

func (t texts) format(key string, args ...any) string {
	text := cmp.Or(t[key], key)
	if len(args) == 0 {
		return text
	}
	count, _ := args[0].(int)
	if one, many, ok := strings.Cut(text, " ~ "); ok {
		if text = many; count == 1 {
			text = one
		}
	}
	places := []string{"{n}", humanize.Comma(int64(count))}
	for i, arg := range args {
		places = append(places, "{"+strconv.Itoa(i+1)+"}", fmt.Sprint(arg))
	}
	return strings.NewReplacer(places...).Replace(text)
}

// word translates one of the server's stable words, such as a cause. One that
// has no message is shown as it is.
func (t texts) word(family string, word any) string {
	text := fmt.Sprint(word)
	return cmp.Or(t[family+"."+text], text)
}

// duration rounds to one unit.
func (t texts) duration(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return t.format("unit.seconds", int(d.Round(time.Second).Seconds()))
	case d < 2*time.Hour:
		return t.format("unit.minutes", int(d.Round(time.Minute).Minutes()))
	default:
		return t.format("unit.hours", int(d.Round(time.Hour).Hours()))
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
