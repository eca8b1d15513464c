package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

const (
	cartGroup  = "cn=cart,ou=groups,dc=example,dc=org"
	adminGroup = "cn=admins,ou=groups,dc=example,dc=org"
	companyKey = "the company's password"
)

// company is a provider of both kinds, in virtual time. Its code is a person's name. The suites use real ones.
type company struct {
	mu     sync.Mutex
	people map[string]sso.Person
	down   bool
	asked  int
}

func (c *company) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *company) hire(name, subject string, groups ...string) {
	c.change(func() {
		c.people[name] = sso.Person{Subject: subject, Name: name, Groups: groups, RefreshToken: "refresh"}
	})
}

func (c *company) questions() (n int) {
	c.change(func() { n = c.asked })
	return n
}

func (c *company) find(name string) (sso.Person, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked++
	p, found := c.people[strings.ToLower(name)]
	switch {
	case c.down:
		return sso.Person{}, errors.New("connection refused")
	case !found:
		return p, sso.ErrRefused
	}
	return p, nil
}

func (c *company) Address() string             { return "the company" }
func (c *company) LoginURL() string            { return "/login" }
func (c *company) Check(context.Context) error { return nil }

func (c *company) Begin(context.Context, sso.Attempt, string) (string, error) { return "/page", nil }

func (c *company) Confirm(_ context.Context, was sso.Person) (sso.Person, error) {
	return c.find(was.Name)
}

func (c *company) Redeem(_ context.Context, _ sso.Attempt, code string) (sso.Person, error) {
	return c.find(code)
}

func (c *company) Authenticate(_ context.Context, name, password string) (sso.Person, error) {
	p, err := c.find(name)
	if err == nil && password != companyKey {
		return sso.Person{}, sso.ErrRefused
	}
	return p, err
}

// withCompany has ann in the cart's group, which both providers map to the cart's role.
func withCompany(t *testing.T, test func(t *testing.T, c *company, a, b *Service)) {
	c := &company{people: map[string]sso.Person{}}
	c.hire("ann", "1", cartGroup)
	withCartTeam(t, Options{Mode: On, Providers: Providers{OIDC: c, LDAP: c}}, func(t *testing.T, _ *nodes, a, b *Service) {
		for _, kind := range []string{KindOIDC, KindLDAP} {
			require.NoError(t, a.Map(t.Context(), anyone{}, Mapping{Role: "carters", Provider: kind, Group: cartGroup}))
		}
		go a.RecheckPeople(t.Context())
		go b.RecheckPeople(t.Context())
		test(t, c, a, b)
	})
}

func enter(t *testing.T, s *Service, kind, name string) (Session, error) {
	if kind == KindLDAP {
		return s.Login(t.Context(), as(name, companyKey))
	}
	return s.FinishOIDC(t.Context(), as("", ""), "secret", name)
}

// withAnn gives the test her token, and the principal that a subscription on the other node would keep.
func withAnn(t *testing.T, test func(t *testing.T, c *company, s *Service, kind string, token Caller, subscriber Principal)) {
	for _, kind := range []string{KindOIDC, KindLDAP} {
		t.Run(kind, func(t *testing.T) {
			withCompany(t, func(t *testing.T, c *company, a, b *Service) {
				session, err := enter(t, b, kind, "ann")
				require.NoError(t, err)
				require.Equal(t, []string{"carters"}, session.User.Roles)
				require.EqualValues(t, DefaultTokenTTL.Seconds(), session.TTLSeconds)
				token := Caller{Credentials: Credentials{Token: session.Token}}
				subscriber := identify(t, b, token)
				require.True(t, subscriber.Can(Write, cartConfig))
				require.False(t, subscriber.Can(Read, paymentConfig))
				test(t, c, a, kind, token, subscriber)
			})
		})
	}
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestWhoIsRemovedLosesAccessAtTheNextRecheck(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, s *Service, kind string, token Caller, subscriber Principal) {
		wait(3 * time.Hour)
		require.True(t, subscriber.Can(Read, cartConfig))
		require.NoError(t, s.Bind(t.Context(), "carters", subscriber.Name()))
		c.change(func() { delete(c.people, "ann") })
		wait(defaultRecheck)
		require.False(t, subscriber.Can(Read, cartConfig), "not even by a role of her own")
		require.ErrorIs(t, refusal(t, s, token), ErrRevoked)

		c.hire("ann", "1", cartGroup)
		_, err := enter(t, s, kind, "ann")
		require.NoError(t, err)
		require.ErrorIs(t, refusal(t, s, token), ErrRevoked, "the old token stays dead")
	})
}

func TestRolesFollowGroupsAndMappings(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, s *Service, kind string, token Caller, subscriber Principal) {
		ctx, admins := t.Context(), Mapping{Role: AdminRole, Provider: kind, Group: adminGroup}
		c.hire("ann", "1", cartGroup, adminGroup)
		wait(defaultRecheck)
		require.Error(t, subscriber.RequireAdmin())
		require.NoError(t, s.Map(ctx, anyone{}, admins))
		require.NoError(t, subscriber.RequireAdmin())
		require.Equal(t, fault.Conflict, fault.KindOf(s.Unbind(ctx, AdminRole, subscriber.Name())))
		require.NoError(t, s.Unmap(ctx, admins))
		require.Error(t, subscriber.RequireAdmin())

		c.hire("ann", "1", adminGroup)
		wait(defaultRecheck)
		require.False(t, subscriber.Can(Read, cartConfig))
		require.ErrorIs(t, refusal(t, s, token), ErrRevoked, "without a role she sees nothing at all")
		c.hire("ann", "1", cartGroup)
		wait(defaultRecheck)
		require.True(t, subscriber.Can(Read, cartConfig))

		_, err := s.DeleteRole(ctx, "carters", plan.Review{})
		require.NoError(t, err)
		require.NoError(t, s.Grant(ctx, "carters", cartRight))
		wait(defaultRecheck)
		require.False(t, subscriber.Can(Read, cartConfig), "a later role of that name has no groups")
	})
}

func TestAccessEndsWithItsLeaseWhileTheProviderIsDown(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, s *Service, kind string, _ Caller, subscriber Principal) {
		wait(time.Hour + 4*time.Minute)
		c.change(func() { c.down = true })
		wait(9 * time.Minute)
		require.True(t, subscriber.Can(Read, cartConfig))
		wait(6 * time.Minute)
		require.False(t, subscriber.Can(Read, cartConfig))
		_, err := enter(t, s, kind, "ann")
		require.ErrorIs(t, err, ErrProviderDown)
		logIn(t, s, "cart", "cart-secret")

		c.change(func() { c.down = false })
		wait(defaultRecheck)
		require.True(t, subscriber.Can(Read, cartConfig))
	})
}

func TestNobodyIsAskedAboutAfterTheLastToken(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, s *Service, _ string, _ Caller, subscriber Principal) {
		wait(DefaultTokenTTL + defaultLease + defaultRecheck)
		asked := c.questions()
		wait(time.Hour)
		require.Equal(t, asked, c.questions())
		require.False(t, subscriber.Can(Read, cartConfig))
		require.Empty(t, s.dir.user(subscriber.Name()).External.RefreshToken)
	})
}

func TestAnAccountBelongsToOnePerson(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, s *Service, kind string, _ Caller, subscriber Principal) {
		c.hire("anne", "1", cartGroup)
		session, err := enter(t, s, kind, "anne")
		require.NoError(t, err)
		require.Equal(t, subscriber.Name(), session.User.Name, "a new name makes no second user, who could approve her requests")

		c.hire("ann", "2", cartGroup)
		wait(defaultRecheck)
		_, err = enter(t, s, kind, "ann")
		require.ErrorContains(t, err, "belongs to another user")
		require.Equal(t, fault.Conflict, fault.KindOf(s.SetPassword(t.Context(), subscriber.Name(), "a way round the provider")))
	})
}

func TestANamesakeDoesNotKeepASessionAlive(t *testing.T) {
	withAnn(t, func(t *testing.T, c *company, _ *Service, _ string, _ Caller, subscriber Principal) {
		c.hire("ann", "2", cartGroup)
		wait(defaultRecheck)
		require.False(t, subscriber.Can(Read, cartConfig))
	})
}

func TestNobodyTakesOverALocalUser(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		ctx := t.Context()
		require.NoError(t, s.Bind(ctx, AdminRole, "cart"))
		c.hire("cart", "2", cartGroup)
		_, err := enter(t, s, KindLDAP, "cart")
		require.ErrorIs(t, err, ErrWrongPassword)
		require.Zero(t, c.questions(), "a local user's password stays here")
		for kind, name := range map[string]string{KindLDAP: "LDAP_cart", KindOIDC: "cart"} {
			session, err := enter(t, s, kind, name)
			require.NoError(t, err)
			require.False(t, session.User.Admin)
			require.NoError(t, s.Bind(ctx, AdminRole, session.User.Name))
		}
		require.ErrorContains(t, s.Unbind(ctx, AdminRole, "cart"), "last administrator", "one must get in without a provider")

		for kind, name := range map[string]string{KindLDAP: "LDAP_ann", KindOIDC: "oidc.ann"} {
			require.NoError(t, s.CreateUser(ctx, name, "a local secret"))
			_, err = enter(t, s, kind, "ann")
			require.ErrorContains(t, err, "belongs to another user")
			logIn(t, s, name, "a local secret")
		}
		imported, err := s.PlanImport(ctx, "oidc.cart", nacosHash)
		require.NoError(t, err)
		require.True(t, imported.Differs, "the roles of Nacos's user of that name are not for the provider's")
	})
}

func TestWhoHasNoRoleGetsNoAccount(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		ctx := t.Context()
		c.hire("bob", "2", "carters", AdminRole, Everyone, "cn=cart,ou=guests,dc=example,dc=org")
		require.NoError(t, s.Map(ctx, anyone{}, Mapping{Role: "staff", Provider: KindOIDC, Group: Everyone}))
		_, err := enter(t, s, KindLDAP, "bob")
		require.ErrorContains(t, err, "has no role here")
		require.Nil(t, s.dir.user("LDAP_bob"))
		session, err := enter(t, s, KindOIDC, "bob")
		require.NoError(t, err)
		require.Equal(t, []string{"staff"}, session.User.Roles)
		require.ErrorContains(t, s.Map(ctx, anyone{}, Mapping{Role: "staff", Provider: KindLDAP, Group: "cart"}), "named by its DN")
	})
}

func TestAMappedGroupIsKeptAmongThousands(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		groups := []string{cartGroup}
		for i := range 3000 {
			groups = append(groups, fmt.Sprint("cn=a", i))
		}
		c.hire("ann", "1", groups...)
		session, err := enter(t, s, KindLDAP, "ann")
		require.NoError(t, err)
		require.Equal(t, []string{"carters"}, session.User.Roles)
		require.Len(t, session.User.External.Groups, maxOtherGroups+1)
	})
}

func TestAMigratedUserKeepsItsRoles(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		imported, err := s.PlanImport(t.Context(), "LDAP_Bob", nacosHash)
		require.NoError(t, err)
		require.NoError(t, imported.Write(t.Context()))
		require.NoError(t, s.Bind(t.Context(), "carters", "LDAP_Bob"))
		c.hire("bob", "2")
		require.ErrorIs(t, refusal(t, s, as("LDAP_Bob", nacosPassword)), ErrWrongPassword)
		bob := identify(t, s, logIn(t, s, "bob", companyKey))
		require.Equal(t, "LDAP_Bob", bob.Name())
		require.True(t, bob.Can(Write, cartConfig))
		again, err := s.PlanImport(t.Context(), "LDAP_Bob", nacosHash)
		require.NoError(t, err)
		require.Equal(t, Import{Exists: true, NoPassword: true}, again, "migrate can run again")
	})
}

func TestWithoutARefreshTokenASessionLastsOneLease(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		c.change(func() { c.people["ann"] = sso.Person{Subject: "1", Name: "ann", Groups: []string{cartGroup}} })
		session, err := enter(t, s, KindOIDC, "ann")
		require.NoError(t, err)
		require.EqualValues(t, defaultLease.Seconds(), session.TTLSeconds)
		subscriber := identify(t, s, Caller{Credentials: Credentials{Token: session.Token}})
		wait(defaultLease)
		require.False(t, subscriber.Can(Read, cartConfig))
	})
}

func TestTheDirectoryIsSparedRepeatsAndGuesses(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		for range 5 {
			identify(t, s, as("ann", companyKey))
			require.ErrorIs(t, refusal(t, s, as("ann", "a stale password")), ErrWrongPassword)
		}
		require.Equal(t, 2, c.questions())
		var err error
		for i := range 11 {
			err = refusal(t, s, as("ann", fmt.Sprint("guess ", i)))
		}
		require.ErrorIs(t, err, ErrThrottled)
		for _, spelling := range []string{"ANN", "LDAP_ann"} {
			require.ErrorIs(t, refusal(t, s, as(spelling, "one more guess")), ErrThrottled, spelling)
		}
	})
}

func TestALateAnswerDoesNotEndANewerLogin(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		_, err := enter(t, s, KindOIDC, "ann")
		require.NoError(t, err)
		asked := s.dir.user("oidc.ann")
		c.hire("ann", "1", cartGroup, "another")
		session, err := enter(t, s, KindOIDC, "ann")
		require.NoError(t, err)
		require.NoError(t, s.recheck(t.Context(), &company{}, asked))
		identify(t, s, Caller{Credentials: Credentials{Token: session.Token}})
	})
}

func TestAProgramsLoginNeverDependsOnTheDirectory(t *testing.T) {
	withCompany(t, func(t *testing.T, c *company, s, _ *Service) {
		c.change(func() { c.down = true })
		for _, gone := range []string{"key.ci", "jwt.deploy"} {
			require.ErrorIs(t, refusal(t, s, as(gone, "its old secret")), ErrWrongPassword)
		}
		require.Zero(t, c.questions())
	})
}

func TestAMigratedAdministratorIsNoLocalOne(t *testing.T) {
	withCompany(t, func(t *testing.T, _ *company, s, _ *Service) {
		imported, err := s.PlanImport(t.Context(), "LDAP_boss", nacosHash)
		require.NoError(t, err)
		require.NoError(t, imported.Write(t.Context()))
		require.NoError(t, s.Bind(t.Context(), AdminRole, "LDAP_boss"))
		require.NoError(t, s.Bind(t.Context(), AdminRole, "cart"))
		require.ErrorContains(t, s.Unbind(t.Context(), AdminRole, "cart"), "last administrator")
	})
}
