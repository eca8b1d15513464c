package sso

import (
	"testing"

	"github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/require"
)

func someLDAP() LDAPOptions {
	return LDAPOptions{URLs: []string{"ldap://127.0.0.1"}, BaseDN: "dc=example,dc=org", NameAttribute: "uid", GroupFilter: "(|(member={dn})(memberUid={name}))"}
}

func TestANameStaysTextInAFilter(t *testing.T) {
	l, err := NewLDAP(someLDAP())
	require.NoError(t, err)
	require.Equal(t, `(&(uid=\2a\29\28uid=\5c\00))`, l.userFilter("*)(uid=\\\x00"))
	require.Equal(t, `(|(member=cn={name} \28x\29)(memberUid=\2a))`, l.groupFilter("cn={name} (x)", "*"))
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*LDAPOptions){
		"ldaps://HOST":      func(o *LDAPOptions) { o.URLs = []string{"127.0.0.1:389"} },
		"not a DN":          func(o *LDAPOptions) { o.BaseDN = "" },
		"filter for users":  func(o *LDAPOptions) { o.UserFilter = "(objectClass=person" },
		"filter for groups": func(o *LDAPOptions) { o.GroupFilter = "member={dn}" },
		"{dn} or {name}":    func(o *LDAPOptions) { o.GroupFilter = "(objectClass=groupOfNames)" },
		"together":          func(o *LDAPOptions) { o.BindDN = "cn=reader" },
	} {
		o := someLDAP()
		spoil(&o)
		_, err := NewLDAP(o)
		require.ErrorContains(t, err, want)
	}
}

func TestADNHasOneSpelling(t *testing.T) {
	for dn, want := range map[string]string{
		"CN=Ops Team , OU=Groups,DC=org": "cn=ops team,ou=groups,dc=org",
		`cn=\E8\BF\90维,dc=org`:           "cn=运维,dc=org",
		`cn=a\2Cou=b,dc=org`:             `cn=a\,ou=b,dc=org`,
		`cn=a\5Cc3\5Ca9,dc=org`:          `cn=a\\c3\\a9,dc=org`,
		"cn=admİns,dc=org":               "cn=admİns,dc=org",
	} {
		for _, spelling := range []string{dn, want} {
			got, err := NormalDN(spelling)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}

func TestOnlyAnAdministratorsLockDisables(t *testing.T) {
	for attribute, want := range map[[2]string]bool{
		{"userAccountControl", "514"}: true, {"userAccountControl", "512"}: false, {"nsAccountLock", "TRUE"}: true,
		{"pwdAccountLockedTime", "000001010000Z"}: true, {"pwdAccountLockedTime", "20260101000000Z"}: false,
	} {
		require.Equal(t, want, disabled(ldap.NewEntry("uid=ann", map[string][]string{attribute[0]: {attribute[1]}})), attribute)
	}
}
