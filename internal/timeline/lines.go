package timeline

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Each phrase may be logged linesPerSecond times a second, after a burst.
	linesPerSecond = 20
	lineBurst      = 200
	summaryPeriod  = 5 * time.Second
)

// The phrases that operators of Nacos search their logs for.
const (
	phraseChange     = "Client change for service"
	phraseRemove     = "Client remove for service"
	phraseAutoDelete = "[AUTO-DELETE-IP]"
	phraseDisabled   = "{IP-DISABLED}"
	phraseEnabled    = "{IP-ENABLED}"
)

// lines writes events to the log, each phrase at a limited rate.
type lines struct {
	log        *slog.Logger
	seq        uint64
	limits     map[string]*rate.Limiter
	leftOut    map[string]uint64
	summarised time.Time
}

func (l *lines) write(entries []*entry) {
	for _, e := range entries {
		if missed := e.Seq - l.seq - 1; missed > 0 {
			l.leftOut["any"] += missed
		}
		l.seq = e.Seq
		if e.Copy {
			continue
		}
		for _, phrase := range phrases(&e.Event) {
			if l.limits[phrase] == nil {
				l.limits[phrase] = rate.NewLimiter(linesPerSecond, lineBurst)
			}
			allowed := l.limits[phrase].Allow()
			if allowed {
				l.log.LogAttrs(context.Background(), level(phrase), logLine(phrase, &e.Event), attributes(&e.Event)...)
			} else {
				l.leftOut[phrase]++
			}
		}
	}
	if time.Since(l.summarised) >= summaryPeriod {
		l.summarise()
	}
}

func (l *lines) summarise() {
	for _, phrase := range slices.Sorted(maps.Keys(l.leftOut)) {
		l.log.Warn("log lines were left out; see rollcall timeline", "phrase", phrase, "lines", l.leftOut[phrase])
	}
	clear(l.leftOut)
	l.summarised = time.Now()
}

// phrases returns what each log line about e starts with.
func phrases(e *Event) []string {
	switch {
	case e.Kind == Registered:
		return []string{phraseChange}
	case e.Kind == Removed && e.Cause == "silence":
		return []string{phraseAutoDelete, phraseRemove}
	case e.Kind == Removed:
		return []string{phraseRemove}
	case e.Kind == Unhealthy:
		return []string{phraseDisabled}
	case e.Kind == Healthy:
		return []string{phraseEnabled}
	default:
		return []string{string(e.Kind)}
	}
}

func level(phrase string) slog.Level {
	switch phrase {
	case phraseAutoDelete, phraseDisabled, string(Held), string(NodePaused), string(PeerLost):
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

func logLine(phrase string, e *Event) string {
	service := fmt.Sprintf("Service{namespace='%s', group='%s', name='%s'}", e.Namespace, e.Group, e.Service)
	switch phrase {
	case phraseChange, phraseRemove:
		return fmt.Sprintf("%s %s, %s", phrase, service, e.Client)
	case phraseAutoDelete, phraseDisabled, phraseEnabled:
		return fmt.Sprintf("%s service: %s, ip: %s", phrase, service, e.Instance)
	default:
		return phrase
	}
}

func attributes(e *Event) []slog.Attr {
	return slices.DeleteFunc([]slog.Attr{
		slog.String("namespace", e.Namespace), slog.String("group", e.Group), slog.String("service", e.Service),
		slog.String("dataId", e.DataID), slog.String("instance", e.Instance), slog.String("cause", e.Cause),
		slog.String("detail", e.Text), slog.String("actor", e.Actor), slog.String("client", e.Client),
	}, func(a slog.Attr) bool { return a.Value.String() == "" })
}
