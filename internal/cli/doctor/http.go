package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/apiclient"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// samples is how many connections ask who is there, since a load balancer
// sends each to another node.
const samples = 6

// transport gives each call a connection of its own. Like the SDKs it uses no proxy.
func (v *visit) transport() http.RoundTripper {
	return &http.Transport{TLSClientConfig: v.TLS, DisableKeepAlives: true}
}

// ask carries out an operation with the token, if there is one yet.
func ask[In, Out any](ctx context.Context, v *visit, op ops.Operation[In, Out], in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, v.options.Timeout)
	defer cancel()
	client := &apiclient.Client{Server: v.URL.String(), Transport: v.transport(), Patience: v.options.Timeout}
	if v.token != "" {
		client.Authenticate = apiclient.Authorization("Bearer " + v.token)
	}
	return apiclient.Call(ctx, client, op, in)
}

// try makes a call of Nacos's API without a login.
func (v *visit) try(ctx context.Context, path string, query ...string) error {
	client, err := nacosclient.New(nacosclient.Options{URLs: v.URL.String(), Transport: v.transport(), Timeout: v.options.Timeout})
	if err != nil {
		return err
	}
	return client.Try(ctx, path, query...)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*apiclient.Error](err); ok {
		return e.Status
	}
	return nacosclient.Status(err)
}

// checkHTTP reports whether a Nacos API answers, ready or not.
func (v *visit) checkHTTP(ctx context.Context) bool {
	readiness := path.Join("/", v.options.ContextPath, "v1/console/health/readiness")
	err := v.try(ctx, readiness)
	switch status := statusOf(err); {
	case err != nil && status == 0:
		return v.note(HTTP, Fault, "%s (%v)", adviceFor(err), err)
	case status == http.StatusBadRequest && strings.Contains(err.Error(), "HTTPS"):
		return v.note(HTTP, Fault, "the port speaks TLS: use https://, and turn TLS on in the SDK")
	case status == http.StatusNotFound:
		return v.note(HTTP, Fault, "%s is not found: the context path is wrong, or this is another server", readiness)
	case err != nil && status != http.StatusInternalServerError:
		return v.note(HTTP, Fault, "the server, or a proxy before it, refuses (%v)", err)
	}
	v.note(HTTP, OK, "%s answers", v.URL)
	if err != nil {
		v.note(Ready, Fault, "the node is not ready, and its log says why (%v)", err)
	} else {
		v.note(Ready, OK, "the node has its data")
	}
	return true
}

// adviceFor explains an error of the way to a port.
func adviceFor(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the certificate is not accepted: check --ca-cert, the host name and this machine's clock"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the port does not speak TLS"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "nothing answers in time: a firewall may drop the packets"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return "nothing listens there; a node serves other machines only with --listen 0.0.0.0:PORT"
	}
	return "the connection broke"
}

func (v *visit) checkLogin(ctx context.Context) bool {
	v.token = v.Credentials.Token
	if name := v.Credentials.Username; name != "" {
		session, err := ask(ctx, v, ops.Login, ops.Body(ops.LoginRequest{Username: name, Password: v.Credentials.Password}))
		if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusTooManyRequests {
			if _, err := ask(ctx, v, ops.WhoAmI, ops.None{}); err == nil {
				return v.note(Login, OK, "the server needs no login; once it does, it will refuse the password of %q", name)
			}
			return v.note(Login, Fault, "wrong credentials: the server refuses user %q with this password (%v)", name, err)
		}
		v.token = session.Token // Any other failure shows again below.
	}
	me, err := ask(ctx, v, ops.WhoAmI, ops.None{})
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized && v.token == "" && v.servesStrangers(ctx):
		return v.note(Login, Skipped, "the server only observes logins, so applications need none yet")
	case status == http.StatusUnauthorized && v.token == "":
		return v.note(Login, Fault, "no credentials: the server needs a login, so give the application's --username and ROLLCALL_PASSWORD")
	case status == http.StatusUnauthorized:
		return v.note(Login, Fault, "wrong credentials: the server refuses the token (%v)", err)
	case status == http.StatusNotFound:
		return v.note(Login, Fault, "/api/v1 is not found: this is not Rollcall, or a proxy passes on only the Nacos API")
	case err != nil:
		return v.note(Login, Fault, "cannot log in: %v", err)
	case me.Mode == auth.Off:
		return v.note(Login, OK, "the server needs no login")
	}
	return v.note(Login, OK, "logged in as %q, with the roles %v", me.Name, me.Roles)
}

func (v *visit) servesStrangers(ctx context.Context) bool {
	return v.try(ctx, path.Join("/", v.options.ContextPath, "v1/ns/instance/list"), "namespaceId", v.options.Namespace, "serviceName", "rollcall-doctor") == nil
}

func (v *visit) checkNamespace(ctx context.Context) {
	visible, err := ask(ctx, v, ops.ListNamespaces, ops.None{})
	want := cmp.Or(v.options.Namespace, "public")
	byID := slices.IndexFunc(visible, func(n config.NamespaceInfo) bool { return n.ID == want })
	byName := slices.IndexFunc(visible, func(n config.NamespaceInfo) bool { return n.Name == want })
	switch {
	case err != nil:
		v.note(Namespace, Fault, "cannot ask: %v", err)
	case byID >= 0 && (!visible[byID].Implicit || byName == byID): // An SDK that was given a name puts that to use as an ID.
		v.note(Namespace, OK, "%q exists; configs that this client may read: %d", want, visible[byID].Configs)
	case byName >= 0:
		v.note(Namespace, Fault, "%q is the name of a namespace, but SDKs need its ID: %s", want, visible[byName].ID)
	default: // SDKs can use a namespace that is not listed, and rights to one group do not show it.
		v.note(Namespace, Skipped, "%q is not among the namespaces that this client is shown: check its spelling and the user's rights", want)
	}
}

// checkClock also notes which clusters are behind the address.
func (v *visit) checkClock(ctx context.Context) {
	var worst time.Duration
	var of string
	for range samples {
		asked := v.options.Now()
		node, err := ask(ctx, v, ops.DescribeNode, ops.None{})
		if statusOf(err) == http.StatusUnauthorized {
			v.note(Agreement, Fault, "some nodes behind this address refuse the token that another accepts: they are in separate clusters, or their clocks differ")
			return
		} else if err != nil {
			v.note(Clock, Fault, "cannot ask: %v", err)
			return
		}
		if node.Cluster != "" {
			v.clusters[node.Cluster] = node.Address
		}
		if ahead := clock.Ahead(node.Time, asked, v.options.Now()); ahead.Abs() > worst.Abs() {
			worst, of = ahead, node.Address
		}
	}
	relation := "behind"
	if worst < 0 {
		relation = "ahead of"
	}
	if worst.Abs() > cluster.MaxClockSkew {
		v.note(Clock, Fault, "clock skew: this machine's clock is %v %s that of %s: check NTP on both", worst.Abs().Round(time.Second), relation, of)
	} else {
		v.note(Clock, OK, "this machine's clock is within %v of the node's", cluster.MaxClockSkew)
	}
}
