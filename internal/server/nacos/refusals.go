package nacos

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// A RefusalLog tells the operator why callers are refused, since Nacos's words
// for that, which are all that an SDK shows, name neither user nor permission.
// It writes a line a second at most.
type RefusalLog struct {
	logger *slog.Logger
	pace   rate.Sometimes
}

// NewRefusalLog returns a RefusalLog that writes to logger.
func NewRefusalLog(logger *slog.Logger) *RefusalLog {
	return &RefusalLog{logger: logger, pace: rate.Sometimes{Interval: time.Second}}
}

// Note logs err if it is about credentials or rights.
func (l *RefusalLog) Note(client auth.Client, request string, err error) {
	if kind := fault.KindOf(err); kind == fault.Unauthenticated || kind == fault.Forbidden {
		l.pace.Do(func() {
			l.logger.Info("refused a call", "request", request, "from", client.Remote.Addr(), "app", client.App, "reason", err)
		})
	}
}
