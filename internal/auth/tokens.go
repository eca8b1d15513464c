package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// keyLifetime is how long a key signs before the leader replaces it.
	keyLifetime = 30 * 24 * time.Hour
	// clockSlack lengthens the usual overlap by what the nodes' clocks may differ.
	clockSlack     = time.Minute
	maxKeys        = 64
	maxTokenLength = 2048
	cachedTokens   = 50_000
)

var errUnknownKey = errors.New("unknown signing key")

type signingKey struct {
	ID      string    `json:"id"`
	Secret  []byte    `json:"secret"`
	Created time.Time `json:"created"`
	// Retires is when a replaced key stops verifying.
	Retires time.Time `json:"retires,omitzero"`
}

func (k signingKey) verifies(now time.Time) bool { return k.Retires.IsZero() || now.Before(k.Retires) }

type rotation struct {
	Key     signingKey    `json:"key"`
	Overlap time.Duration `json:"overlap"`
}

type claims struct {
	jwt.RegisteredClaims
	Stamp string `json:"stamp"`
}

// A verifiedToken is a token whose signature was found good.
type verifiedToken struct {
	login
	keyID   string
	expires time.Time
}

// fullOverlap is how long a replaced key must verify for no token to end early.
func (s *Service) fullOverlap() time.Duration { return s.options.TokenTTL + clockSlack }

// RotateKey starts signing with a new key. Tokens of all earlier keys work for
// overlap at most, or if that is negative until they expire.
func (s *Service) RotateKey(ctx context.Context, overlap time.Duration) error {
	if overlap < 0 {
		overlap = s.fullOverlap()
	}
	return s.newKey(because(ctx, "key-rotated", "access.key-rotated", overlap), overlap)
}

func (s *Service) newKey(ctx context.Context, overlap time.Duration) error {
	key := signingKey{ID: rand.Text()[:8], Secret: make([]byte, 32)}
	_, _ = rand.Read(key.Secret) // It never fails.
	return s.rotate(ctx, rotation{Key: key, Overlap: overlap})
}

func (d *directory) applyRotate(tx durable.Tx, r rotation) error {
	return d.editSettings(tx, func(s *settings) error {
		deadline := tx.Time().Add(r.Overlap)
		for i, key := range s.Keys {
			if key.verifies(deadline) {
				s.Keys[i].Retires = deadline
			}
		}
		s.Keys = slices.DeleteFunc(s.Keys, func(k signingKey) bool { return !k.verifies(tx.Time()) })
		if len(s.Keys) >= maxKeys {
			return fault.New(fault.TooLarge, "auth.too-many-keys", maxKeys)
		}
		r.Key.Created = tx.Time()
		s.Keys = append(s.Keys, r.Key)
		return nil
	})
}

func (d *directory) verifyingKey(id string, now time.Time) ([]byte, bool) {
	for _, key := range slices.Backward(d.current().Keys) {
		if key.ID == id {
			return key.Secret, key.verifies(now)
		}
	}
	return nil, false
}

func (s *Service) sign(l login) (string, error) {
	keys := s.dir.current().Keys
	if len(keys) == 0 {
		return "", ErrNotReady
	}
	key := keys[len(keys)-1]
	// The claim is in whole seconds: round up, since SDKs count on the full TTL.
	expires := jwt.NewNumericDate(time.Now().Add(s.lifetime(l) + time.Second - 1))
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: l.name, ExpiresAt: expires, ID: l.session},
		Stamp:            l.stamp,
	})
	token.Header["kid"] = key.ID
	delete(token.Header, "typ") // It is optional, and the token travels with every call.
	signed, err := token.SignedString(key.Secret)
	if err != nil {
		return "", fmt.Errorf("sign a token: %w", err)
	}
	return signed, nil
}

// checkToken returns the login that a token stands for. Only the signature
// check is cached: expiry, key and user are looked at on every call.
func (s *Service) checkToken(ctx context.Context, token string) (login, error) {
	t, cached := s.verified.Get(token)
	if !cached {
		fresh, err := s.verify(ctx, token)
		if err != nil {
			return login{}, err
		}
		t = s.verified.Add(strings.Clone(token), fresh)
	}
	return s.loginOf(t)
}

func (s *Service) loginOf(t verifiedToken) (login, error) {
	now := time.Now()
	if !now.Before(t.expires) {
		return login{}, ErrTokenExpired
	}
	if _, ok := s.dir.verifyingKey(t.keyID, now); !ok {
		return login{}, ErrTokenInvalid
	}
	a := s.dir.holder(t.login)
	if a == nil {
		return login{}, ErrRevoked
	}
	s.uses.note(a, t.login)
	return t.login, nil
}

// KnowsToken reports whether Identify can judge a token without asking the leader.
func (s *Service) KnowsToken(token string) bool {
	_, known := s.verified.Get(token)
	return known || s.options.Mode == Off || token == guestToken
}

// verify checks the signature of a token that this node has not seen. Another node may have
// issued it for a key or user too new to be here, so it catches up before refusing.
func (s *Service) verify(ctx context.Context, token string) (verifiedToken, error) {
	t, err := s.parse(token)
	if errors.Is(err, errUnknownKey) || err == nil && s.dir.holder(t.login) == nil {
		s.log.Sync(ctx)
		t, err = s.parse(token)
	}
	switch {
	case err == nil:
		return t, nil
	case len(s.dir.current().Keys) == 0:
		return t, ErrNotReady
	default:
		return t, ErrTokenInvalid
	}
}

func (s *Service) parse(token string) (t verifiedToken, err error) {
	if len(token) > maxTokenLength {
		return t, ErrTokenInvalid
	}
	var c claims
	_, err = jwt.ParseWithClaims(token, &c, func(parsed *jwt.Token) (any, error) {
		t.keyID, _ = parsed.Header["kid"].(string)
		if secret, _ := s.dir.verifyingKey(t.keyID, time.Now()); secret != nil {
			return secret, nil
		}
		return nil, errUnknownKey
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	if err != nil {
		return t, err
	}
	if c.ExpiresAt == nil {
		return t, ErrTokenInvalid
	}
	t.login, t.expires = login{name: c.Subject, stamp: c.Stamp, session: c.ID}, c.ExpiresAt.Time
	return t, nil
}
