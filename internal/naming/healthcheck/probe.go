package healthcheck

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// connectTimeout and httpTimeout are Nacos's.
	connectTimeout = 500 * time.Millisecond
	httpTimeout    = 500 * time.Millisecond
	// maxAnswer bounds what is read from an instance in one check.
	maxAnswer = 256 << 10
)

// Outcome is what one check says of an instance.
type Outcome string

// The outcomes.
const (
	Passed   Outcome = "passed"
	Doubtful Outcome = "doubtful" // It may be a passing trouble.
	Failed   Outcome = "failed"   // The instance is certainly not serving.
	Void     Outcome = "void"     // The fault was this node's.
)

// Result is the outcome of one check and its evidence.
type Result struct {
	Outcome Outcome
	// Detail is in our own words and never in the instance's. It goes on the
	// timeline, where it would let a user read what only the server can reach.
	Detail message.Message
}

// Probe checks the instance at addr once. It connects only through connect, and
// only to the instance's own host.
func Probe(ctx context.Context, connect eviction.Dial, addr catalog.Addr, check catalog.Check) Result {
	// Nacos ignores the check port of a MySQL check, which tools leave at 80.
	if !check.UseInstancePort && check.Type != catalog.CheckMySQL {
		addr.Port = check.Port
	}
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := connect(dialing, "tcp", addr.String())
	if err != nil {
		return broken(err)
	}
	defer conn.Close()
	conn = &cappedConn{Conn: conn, limited: io.LimitReader(conn, maxAnswer)}
	switch check.Type {
	case catalog.CheckHTTP:
		return askHTTP(conn, addr, check)
	case catalog.CheckMySQL:
		return askMySQL(ctx, conn, check)
	default:
		return Result{Passed, message.New("healthcheck.open")}
	}
}

type cappedConn struct {
	net.Conn
	limited io.Reader
}

func (c *cappedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

// broken judges an exchange that ended without an answer.
func broken(err error) Result {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return Result{Doubtful, message.New("healthcheck.no-such-host")}
	}
	switch {
	case dial.Exhausted(err), errors.Is(err, context.Canceled):
		return Result{Outcome: Void}
	case dial.Refused(err):
		return Result{Failed, message.New("healthcheck.refused")}
	case errors.Is(err, dial.ErrForbidden):
		return Result{Failed, message.New("healthcheck.forbidden")}
	case dial.NoRoute(err):
		return Result{Doubtful, message.New("healthcheck.no-route")}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return Result{Doubtful, message.New("healthcheck.timeout")}
	default:
		return Result{Doubtful, message.New("healthcheck.broken")}
	}
}

// askHTTP speaks on the bare connection, so there is no client that could
// follow a redirect or use a proxy.
func askHTTP(conn net.Conn, addr catalog.Addr, check catalog.Check) Result {
	request, err := checkRequest(addr, check)
	if err != nil {
		return Result{Failed, message.New("healthcheck.bad-path")}
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(httpTimeout)), request.Write(conn)); err != nil {
		return broken(err)
	}
	status, err := readStatus(bufio.NewReader(conn), request)
	if err != nil {
		return broken(err)
	}
	detail := message.New("healthcheck.status", status)
	switch status {
	case http.StatusOK, check.ExpectedStatus:
		return Result{Passed, detail}
	case http.StatusFound, http.StatusServiceUnavailable: // Nacos takes both for "busy".
		return Result{Doubtful, detail}
	default:
		return Result{Failed, detail}
	}
}

func checkRequest(addr catalog.Addr, check catalog.Check) (*http.Request, error) {
	target, err := url.ParseRequestURI("/" + strings.TrimPrefix(check.Path, "/"))
	if err != nil {
		return nil, err
	}
	request := &http.Request{
		Method: http.MethodGet, URL: target, Host: addr.String(), Close: true,
		Header: http.Header{"User-Agent": {"Rollcall-Health-Check"}},
	}
	for field := range strings.SplitSeq(check.Headers, "|") {
		if name, value, ok := strings.Cut(field, ":"); ok {
			request.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return request, nil
}

// readStatus returns the status of the final response. The body is read only to
// spare the instance a reset connection in its log.
func readStatus(r *bufio.Reader, request *http.Request) (int, error) {
	for {
		response, err := http.ReadResponse(r, request)
		if err != nil {
			return 0, err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusOK {
			return response.StatusCode, nil
		}
	}
}
