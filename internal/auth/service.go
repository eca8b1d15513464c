package auth

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/base/cache"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Mode says what becomes of a caller without the right.
type Mode string

// The modes.
const (
	// On refuses the caller.
	On Mode = "on"
	// Observe lets an application's call through and notes it for the report.
	Observe Mode = "observe"
	// Off lets anyone do anything.
	Off Mode = "off"
)

// DefaultTokenTTL is how long a token lasts, as in Nacos.
const DefaultTokenTTL = 5 * time.Hour

// Options are what a Service is made from.
type Options struct {
	Mode Mode
	// TokenTTL is DefaultTokenTTL if zero.
	TokenTTL time.Duration
	// AdminPassword is for the first administrator. Without it one is generated.
	AdminPassword string
	// Founding says that the node begins alone and without data, so that a weak AdminPassword is an error.
	// Any other node may belong to a cluster that has long had that password, and must start.
	Founding bool
	// DataDir holds the generated password, requests to reset one, and the observe report.
	DataDir string
	// DataKeys seal the first two.
	DataKeys seal.Keys
	// HashCost is bcrypt's default if zero.
	HashCost  int
	Providers Providers

	Log      durable.Log
	Net      peer.Net
	Timeline timeline.Recorder
	Audit    *audit.Log // May be nil.
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Service keeps users, roles and signing keys, and is the Gate built on them.
// Its other methods check nobody's rights: that is for package ops.
type Service struct {
	options   Options
	log       durable.Log
	dir       *directory
	passwords *passwords
	verified  *cache.Cache[string, verifiedToken]
	observer  *observer
	sso       singleSignOn
	uses      keyUses
	refusals  *prometheus.CounterVec
	// weakAdminPassword is why options.AdminPassword is not stored, if there is a reason.
	weakAdminPassword error
	// checked is set once Run has made its first round.
	checked atomic.Bool

	createUser, makeAdmin  func(context.Context, account) error
	setPassword            guarded[passwordChange]
	deleteUser, deleteRole guarded[string]
	bind                   guarded[binding]
	unbind                 func(context.Context, binding) error
	grant                  guarded[rolePermission]
	grantLock              guarded[rolePermission] // Apart, so that it reaches no node that knows no rights to locks.
	grantApprove           guarded[rolePermission] // Likewise.
	grantSecret            guarded[rolePermission] // Likewise.
	revoke                 func(context.Context, rolePermission) error
	enforce                func(context.Context, enforcement) error
	rotate                 func(context.Context, rotation) error
	endSession             func(context.Context, logout) error
	createKey              func(context.Context, keyCreation) error
	revokeKey              func(context.Context, keyRevocation) error
	noteKeyUses            func(context.Context, lastUses) (struct{}, error)
}

// New registers the service with the log, which must not have started.
func New(o Options) (*Service, error) {
	if len(o.AdminPassword) > maxPasswordLength {
		return nil, fmt.Errorf("the administrator's password is longer than %d bytes", maxPasswordLength)
	}
	var weak error
	if o.AdminPassword != "" {
		weak = CheckNewPassword(FirstAdmin, o.AdminPassword)
	}
	if weak != nil && o.Founding {
		return nil, fmt.Errorf("ROLLCALL_ADMIN_PASSWORD: %w", weak)
	}
	o.TokenTTL = cmp.Or(o.TokenTTL, DefaultTokenTTL)
	d := &directory{users: map[string]*account{}, roles: map[string]*role{}}
	o.Log.OnLoad(d.load)
	command(o.Log, "auth.set-password-if", d.applySetPassword) // The first release proposes this kind for a change with IfStamp.
	s := &Service{
		options:   o,
		log:       o.Log,
		dir:       d,
		sso:       newSingleSignOn(o, d),
		passwords: newPasswords(cmp.Or(o.HashCost, bcrypt.DefaultCost), metric.Counter(o.Metrics, "rollcall_auth_password_checks_total", "Passwords that had to be checked with bcrypt.")),
		verified:  cache.New[string, verifiedToken](cachedTokens),
		observer:  newObserver(o.Net, metric.Counter(o.Metrics, "rollcall_auth_observed_total", "Calls that observe mode let through and mode on would refuse.")),
		refusals:  metric.CounterVec(o.Metrics, "rollcall_auth_refusals_total", "Calls and logins that were refused.", "reason"),

		weakAdminPassword: weak,

		createUser:   command(o.Log, "auth.create-user", d.applyCreateUser),
		setPassword:  guardedCommand(o.Log, "auth.set-password", d.applySetPassword),
		makeAdmin:    command(o.Log, "auth.make-admin", d.applyMakeAdmin),
		deleteUser:   guardedCommand(o.Log, "auth.delete-user", d.applyDeleteUser),
		deleteRole:   guardedCommand(o.Log, "auth.delete-role", d.applyDeleteRole),
		bind:         guardedCommand(o.Log, "auth.bind", d.applyBind),
		unbind:       command(o.Log, "auth.unbind", d.applyUnbind),
		grant:        guardedCommand(o.Log, "auth.grant", d.applyGrant),
		grantLock:    guardedCommand(o.Log, "auth.grant-lock", d.applyGrant),
		grantApprove: guardedCommand(o.Log, "auth.grant-approve", d.applyGrant),
		grantSecret:  guardedCommand(o.Log, "auth.grant-secret", d.applyGrant),
		revoke:       command(o.Log, "auth.revoke", d.applyRevoke),
		enforce:      command(o.Log, "auth.enforce", d.applyEnforce),
		rotate:       command(o.Log, "auth.rotate-key", d.applyRotate),
		endSession:   command(o.Log, "auth.end-session", d.applyEndSession),
		createKey:    command(o.Log, "auth.create-api-key", d.applyCreateKey),
		revokeKey:    command(o.Log, "auth.revoke-api-key", d.applyRevokeKey),
		noteKeyUses:  durable.Command(o.Log, "auth.note-api-key-uses", d.applyKeyUses),
	}
	s.loadReport()
	return s, nil
}

// Mode is the mode that this node runs in.
func (s *Service) Mode() Mode { return s.options.Mode }

// refuse counts an error, if there is one, and returns it.
func (s *Service) refuse(err error) error {
	if err != nil {
		s.refusals.WithLabelValues(fault.From(err).Code).Inc()
	}
	return err
}

// command registers a command that has no result. Its proposer words its record, with because.
func command[C any](log durable.Log, kind string, apply func(durable.Tx, C) error) func(context.Context, C) error {
	propose := durable.Command(log, kind, func(tx durable.Tx, c C) (struct{}, error) {
		tx.Record(timeline.Event{Kind: timeline.AccessChanged})
		return struct{}{}, apply(tx, c)
	})
	return func(ctx context.Context, c C) error {
		_, err := propose(ctx, c)
		return err
	}
}

// because gives the record of a change its cause and its detail.
func because(ctx context.Context, cause, code string, args ...any) context.Context {
	return durable.Because(ctx, cause, message.NewDetail(code, args...))
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](size) // It fails only for a size below one.
	return c
}

// keep bounds a stranger's text, and frees it from the request it came in.
func keep(text string, length int) string { return strings.Clone(clip.Start(text, length)) }
