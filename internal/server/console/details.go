package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A phrasebook translates what the server records in English. Its phrases are the
// messages of the family "detail", whose English is the server's own wording.
// The longest come first, being the most specific.
type phrasebook []phrase

type phrase struct {
	english *regexp.Regexp
	// translation may use the pattern's groups as {1}, {2} and so on.
	translation string
}

var placeholder = regexp.MustCompile(`\{\d\}`)

func newPhrasebook(from, to texts) (book phrasebook) {
	for _, name := range from.Family("detail") {
		english, translation := from.word("detail", name), to.word("detail", name)
		if english == translation {
			continue
		}
		literals := placeholder.Split(english, -1)
		for i := range literals {
			literals[i] = regexp.QuoteMeta(literals[i])
		}
		book = append(book, phrase{regexp.MustCompile("^" + strings.Join(literals, "(.+?)") + "$"), translation})
	}
	slices.SortStableFunc(book, func(a, b phrase) int { return cmp.Compare(len(b.english.String()), len(a.english.String())) })
	return book
}

// translate takes a text that holds no words of a user. What it does not know stays English.
func (book phrasebook) translate(text string) string {
	for _, p := range book {
		if parts := p.english.FindStringSubmatch(text); parts != nil {
			return placeholder.ReplaceAllStringFunc(p.translation, func(place string) string { return book.translate(parts[place[1]-'0']) })
		}
	}
	return text
}

// detail translates an event's detail, but for what a user or a client wrote.
func (book phrasebook) detail(t texts, e timeline.Event) string {
	if e.Code != "" {
		return t.Render(e)
	}
	switch e.Kind {
	case timeline.ConfigPublished, timeline.ConfigDeleted, timeline.Rollout:
		version, message, found := strings.Cut(e.Detail.Text, ": ")
		if !found {
			return book.translate(version)
		}
		if e.Kind == timeline.Rollout && e.Client == "" { // It moved by itself, so the reason is the server's.
			message = book.translate(message)
		}
		return book.translate(version) + ": " + message
	case timeline.Registered: // It is a fixed phrase, or else the name that the SDK gives itself.
		if slices.ContainsFunc(book, func(p phrase) bool { return p.english.NumSubexp() == 0 && p.english.MatchString(e.Detail.Text) }) {
			return book.translate(e.Detail.Text)
		}
	case timeline.Removed, timeline.Unhealthy, timeline.Healthy, timeline.Held, timeline.HoldEnded, timeline.Drained, timeline.Undrained,
		timeline.Ignored, timeline.ServiceRemoved, timeline.SubscriberLost, timeline.Freeze, timeline.Membership,
		timeline.NodeStarted, timeline.NodeStopped, timeline.NodePaused, timeline.PeerLost, timeline.PeerBack:
		return book.translate(e.Detail.Text)
	}
	return e.Detail.Text
}
