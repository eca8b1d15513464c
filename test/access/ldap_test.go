package access_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const (
	ldapPassword = "a password in the directory"
	cartGroup    = "cn=cart," + harness.LDAPBase
	opsGroup     = "cn=运维," + harness.LDAPBase
)

func personDN(uid string) string { return "uid=" + uid + "," + harness.LDAPBase }

func person(uid string) string {
	return fmt.Sprintf("dn: %s\nobjectClass: inetOrgPerson\ncn: x\nsn: x\nuserPassword: %s\n\n", personDN(uid), ldapPassword)
}

// startDirectory has ann, bob and eve (x) in the cart's group, and ann and li in that of operations.
func startDirectory(t *testing.T) *harness.Slapd {
	ldif := person("reader") + person("li") + person("nacos") + person("old")
	group := "dn: " + cartGroup + "\nobjectClass: groupOfNames\n"
	for _, uid := range []string{"ann", "bob", "eve (x)"} {
		ldif, group = ldif+person(uid), group+"member: "+personDN(uid)+"\n"
	}
	return harness.StartSlapd(t, ldif+group+"\ndn: "+opsGroup+"\nobjectClass: posixGroup\ngidNumber: 1\nmemberUid: li\nmemberUid: ann\n")
}

func withDirectory(args ...string) harness.Option {
	return func(n *harness.Node) {
		harness.WithAuth()(n)
		n.Args = append(append(n.Args, "--ldap-base-dn", harness.LDAPBase, "--ldap-bind-dn", personDN("reader"), "--sso-recheck", "1s"), args...)
		n.Env = append(n.Env, "ROLLCALL_LDAP_BIND_PASSWORD="+ldapPassword)
	}
}

func mapGroups(n *harness.Node) {
	n.Run("role", "grant", "carters", "public:*:*", "r")
	n.Run("sso", "map", "carters", "ldap", "CN=Cart, DC=example, DC=org")
	n.Run("sso", "map", "ROLE_ADMIN", "ldap", opsGroup)
}

type nacosLogin struct {
	Status                int
	AccessToken, Username string
	GlobalAdmin           bool
}

func logIn(t *testing.T, n *harness.Node, user, password string) (l nacosLogin) {
	status, body, err := n.Do(http.MethodPost, "/nacos/v1/auth/login", url.Values{"username": {user}, "password": {password}})
	require.NoError(t, err)
	if l.Status = status; status == http.StatusOK {
		require.NoError(t, json.Unmarshal([]byte(body), &l))
	}
	return l
}

// waitForStatus waits until a call with the token gets that status.
func waitForStatus(t *testing.T, n *harness.Node, l nacosLogin, path string, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(l.Username, " to get ", want), func() error {
		status, body, err := n.Do(http.MethodGet, path, url.Values{"accessToken": {l.AccessToken}, "serviceName": {"cart"}})
		if status != want {
			err = errors.Join(err, fmt.Errorf("status %d: %s", status, body))
		}
		return err
	})
}

const listPath, usersPath = "/nacos/v1/ns/instance/list", "/nacos/v1/auth/users"

func TestWhoGetsInThroughLDAP(t *testing.T) {
	t.Parallel()
	directory := startDirectory(t)
	// Nothing listens at the first replica.
	n := harness.StartNode(t, withDirectory("--ldap-url", "ldap://"+harness.IP()+":10389,"+directory.URL, "--sso-ca-cert", directory.CertFile))
	mapGroups(n)
	require.Contains(t, n.Run("sso", "status"), opsGroup)

	for typed, want := range map[string]string{"bob": "LDAP_bob", "BOB": "LDAP_bob", "LDAP_bob": "LDAP_bob", "eve (x)": "LDAP_eve (x)", "li": "LDAP_li"} {
		l := logIn(t, n, typed, ldapPassword)
		require.Equal(t, want, l.Username)
		require.Equal(t, typed == "li", l.GlobalAdmin)
	}
	for _, refused := range [][2]string{
		{"bob", ""}, {"bob", "wrong"}, {"b*", ldapPassword}, {"bob)(cn=x", ldapPassword}, {"nobody", ldapPassword},
		{"reader", ldapPassword}, {"nacos", ldapPassword}, {"LDAP_nacos", ldapPassword}, {"NACOS", ldapPassword},
	} {
		require.Equal(t, http.StatusForbidden, logIn(t, n, refused[0], refused[1]).Status, refused)
	}
	n.WaitOutput(`login +\[token`, "audit", "--user", "LDAP_li")

	// This is what migrate sends for the row that Nacos made at a user's first login.
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL()+"/api/v1/migration/users",
		strings.NewReader(`{"name": "LDAP_Old", "passwordHash": "$2a$10$EuWPZHzz32dJN7jexM34MOeYirDdFAZm2kuWj7VEOJhhZkDrxfvUu"}`))
	require.NoError(t, err)
	request.SetBasicAuth(harness.AdminUser, harness.AdminPassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := n.Client.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	n.Run("role", "give", "carters", "LDAP_Old")
	require.Equal(t, http.StatusForbidden, logIn(t, n, "LDAP_Old", "nacos").Status)
	old := logIn(t, n, "old", ldapPassword)
	require.Equal(t, "LDAP_Old", old.Username)
	waitForStatus(t, n, old, listPath, http.StatusOK)

	directory.Modify("dn: " + personDN("old") + "\nchangetype: delete\n\n" + person("old"))
	waitForStatus(t, n, old, listPath, http.StatusForbidden)
	require.Equal(t, http.StatusForbidden, logIn(t, n, "old", ldapPassword).Status, "a newcomer with the name inherits nothing")
	require.NotContains(t, n.Log.String(), ldapPassword)
}

func TestLDAPNeedsTLSUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	directory := startDirectory(t)
	n := harness.NewNode(t, withDirectory())
	common := n.Args
	for _, address := range []string{directory.URL, directory.SecureURL} {
		n.Args = slices.Concat(common, []string{"--ldap-url", address})
		n.Start()
		require.Equal(t, http.StatusServiceUnavailable, logIn(t, n, "li", ldapPassword).Status)
		status := n.TryRun("sso", "status")
		require.Equal(t, 1, status.Code)
		require.Contains(t, status.Stdout, "certificate")
		n.Kill()
	}
	n.Args = slices.Concat(common, []string{"--ldap-url", directory.URL, "--ldap-plaintext"})
	n.Start()
	mapGroups(n)
	require.True(t, logIn(t, n, "li", ldapPassword).GlobalAdmin)
}

func TestChangesInTheDirectoryReachSessionsAndSubscriptions(t *testing.T) {
	t.Parallel()
	directory := startDirectory(t)
	c := harness.StartCluster(t, 3, withDirectory("--ldap-url", directory.SecureURL, "--sso-ca-cert", directory.CertFile))
	mapGroups(c[0])
	ann, bob, li := logIn(t, c[1], "ann", ldapPassword), logIn(t, c[2], "bob", ldapPassword), logIn(t, c[0], "li", ldapPassword)
	subscribe := func(user string) *gosdk.Watch {
		return gosdk.Subscribe(t, gosdk.Naming(t, []string{c[2].Addr()}, gosdk.As(user, ldapPassword)), "cart")
	}
	annSees, bobSees := subscribe("ann"), subscribe("bob")
	registrar := gosdk.Naming(t, c.Addrs(), gosdk.As(harness.AdminUser, harness.AdminPassword))
	move := func() string {
		p := harness.NewProvider(t)
		gosdk.Register(t, registrar, "cart", p)
		annSees.Wait(p.Addr)
		return p.Addr
	}
	first := move()
	bobSees.Wait(first)

	waitForStatus(t, c[0], ann, usersPath, http.StatusOK)
	directory.Modify("dn: " + opsGroup + "\nchangetype: modify\ndelete: memberUid\nmemberUid: ann\n\n" +
		"dn: " + personDN("bob") + "\nchangetype: delete\n\n" +
		"dn: " + personDN("li") + "\nchangetype: modify\nadd: pwdAccountLockedTime\npwdAccountLockedTime: 000001010000Z\n")
	for _, n := range c {
		waitForStatus(t, n, ann, usersPath, http.StatusForbidden)
		waitForStatus(t, n, bob, listPath, http.StatusForbidden)
		waitForStatus(t, n, li, listPath, http.StatusForbidden)
	}
	move()
	move()
	require.Equal(t, []string{first}, bobSees.Latest())
	c[0].WaitOutput(`no longer vouches for user "LDAP_bob"`, "timeline", "--kind", "access-changed")

	directory.Kill()
	c.Kill()
	c.Start()
	require.True(t, logIn(t, c[1], harness.AdminUser, harness.AdminPassword).GlobalAdmin)
	require.Equal(t, http.StatusServiceUnavailable, logIn(t, c[1], "ann", ldapPassword).Status)
	waitForStatus(t, c[1], ann, listPath, http.StatusOK)
	directory.Start()
	directory.Modify("dn: " + cartGroup + "\nchangetype: modify\ndelete: member\nmember: " + personDN("ann") + "\n")
	waitForStatus(t, c[1], ann, listPath, http.StatusForbidden)
}
