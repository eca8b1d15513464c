package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The suffix of a Slapd, and its administrator, whose password is AdminPassword.
const (
	LDAPBase  = "dc=example,dc=org"
	LDAPAdmin = "cn=admin," + LDAPBase
)

// slapdConfig takes a name with an empty password for an anonymous bind, as Active Directory does.
const slapdConfig = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload ppolicy
allow bind_anon_dn
TLSCertificateFile %[1]s/cert.pem
TLSCertificateKeyFile %[1]s/key.pem
database mdb
directory %[1]s
dbnosync
suffix %[2]s
rootdn %[3]s
rootpw %[4]s
overlay ppolicy
access to attrs=userPassword by anonymous auth
access to * by users read
`

// Slapd is a real LDAP server, with a certificate that only CertFile vouches for.
type Slapd struct {
	*Process
	// URL offers StartTLS, and SecureURL begins with TLS.
	URL, SecureURL, CertFile string

	t   testing.TB
	dir string
	log *Log
}

// StartSlapd starts a server and adds the entries, which are below LDAPBase.
func StartSlapd(t testing.TB, ldif string) *Slapd {
	t.Helper()
	dir, ip := t.TempDir(), IP()
	selfSigned(t, dir, ip)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "slapd.conf"), fmt.Appendf(nil, slapdConfig, dir, LDAPBase, LDAPAdmin, AdminPassword), 0o600))
	s := &Slapd{URL: "ldap://" + ip + ":10389", SecureURL: "ldaps://" + ip + ":10636", CertFile: filepath.Join(dir, "cert.pem"), t: t, dir: dir, log: NewLog(t, "slapd")}
	s.Start()
	s.Modify("dn: " + LDAPBase + "\nobjectClass: domain\n\n" + ldif)
	return s
}

// Start starts a run with the data of the last.
func (s *Slapd) Start() {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "/usr/sbin/slapd", "-d", "none", "-f", filepath.Join(s.dir, "slapd.conf"), "-h", s.URL+" "+s.SecureURL)
	s.Process = StartProcess(s.t, cmd, s.log)
	Eventually(s.t, "slapd to start", func() error {
		require.True(s.t, s.Running(), "slapd exited")
		conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.SecureURL, "ldaps://"))
		if err == nil {
			err = conn.Close()
		}
		return err
	})
}

// Modify applies LDIF, in which an entry without a changetype is added.
func (s *Slapd) Modify(ldif string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "ldapmodify", "-a", "-x", "-H", s.URL, "-D", LDAPAdmin, "-w", AdminPassword)
	cmd.Stdin = strings.NewReader(ldif)
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", out)
}
