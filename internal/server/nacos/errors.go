package nacos

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// ErrIllegalParam is a refusal by what in Nacos is a filter before all APIs.
var ErrIllegalParam = &fault.Error{Kind: fault.Invalid, Code: "illegal-param", Message: "a parameter is illegal"}

// UnknownUser is what Nacos says to a caller without valid credentials.
const UnknownUser = "user not found!"

// params are Nacos's names for the fields that its filter checks.
var params = map[string]string{
	"namespace": "namespaceId/tenant", "namespace name": "namespaceShowName", "group": "group", "dataId": "dataId",
	"service name": "serviceName", "cluster name": "cluster", "ip": "ip", "port": "port",
}

// Errorf gives a sentinel one of Nacos's own texts, which no language changes.
func Errorf(sentinel *fault.Error, format string, args ...any) error {
	return sentinel.Saying(message.Verbatim(fmt.Sprintf(format, args...)))
}

// BlankError is Nacos's refusal of a config's dataId or group that is empty.
func BlankError(param string) error { return fault.Errorf(fault.Invalid, "invalid %s : ", param) }

func rewordField(e *fault.FieldError) error {
	switch param := params[e.Field]; {
	case e.Blank:
		return BlankError(param)
	case e.Longest > 0:
		return Errorf(ErrIllegalParam, "Param '%s' is illegal, the param length should not exceed %d.", param, e.Longest)
	case param == "port":
		return Errorf(ErrIllegalParam, "Param 'port' is illegal, the value should be between 0 and 65535.")
	default:
		return Errorf(ErrIllegalParam, "Param '%s' is illegal, illegal characters should not appear in the param.", param)
	}
}

// texts are Nacos's, with %s for the name of the service.
var texts = []struct {
	err  *fault.Error
	text string
}{
	{config.ErrBlank, "content is blank : "},
	{auth.ErrTokenExpired, "token expired!"},
	{auth.ErrTokenInvalid, "token invalid!"},
	{auth.ErrRevoked, "token invalid!"},
	{auth.ErrNoCredentials, UnknownUser},
	{auth.ErrWrongPassword, UnknownUser},
	{auth.ErrNoRight, "authorization failed!"},
	{config.ErrChanged, "Cas publish fail, server md5 may have changed."},
	{config.ErrNotFound, "config data not exist"},
	{catalog.ErrServicePersistent, "errCode: 400, errMsg: Current service %s is persistent service, can't register ephemeral instance. "},
	{catalog.ErrServiceEphemeral, "errCode: 400, errMsg: Current service %s is ephemeral service, can't register persistent instance. "},
	{catalog.ErrBadTiming, "Instance 'heart beat interval' must less than 'heart beat timeout' and 'ip delete timeout'."},
	{catalog.ErrServiceExists, "specified service %s already exists!"},
	{catalog.ErrServiceNotFound, "service %s not found!"},
	{catalog.ErrServiceNotEmpty, "Service %s is not empty, can't be delete. Please unregister instance first"},
}

// Reword gives an error the text that Nacos has for it, if there is one.
// key is the service concerned, if any.
func Reword(err error, key catalog.ServiceKey) error {
	if field, ok := errors.AsType[*fault.FieldError](err); ok && params[field.Field] != "" && field.Error() == err.Error() {
		return rewordField(field)
	}
	if errors.Is(err, catalog.ErrBadCluster) {
		return rewordField(&fault.FieldError{Field: "cluster name"})
	}
	for _, known := range texts {
		if errors.Is(err, known.err) {
			return Errorf(known.err, "%s", strings.Replace(known.text, "%s", GroupedName(key), 1))
		}
	}
	return err
}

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
