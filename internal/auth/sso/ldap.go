package sso

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/go-ldap/ldap/v3"
)

// maxGroups bounds the search for one person's groups.
const maxGroups = 5000

// LDAPOptions say where a directory keeps its people and groups.
type LDAPOptions struct {
	// URLs are replicas, of which the first that answers is asked.
	URLs []string
	// Plaintext leaves out StartTLS on an ldap:// URL.
	Plaintext bool
	Roots     *x509.CertPool
	// BindDN searches. Without it, searches are anonymous.
	BindDN, BindPassword              string
	BaseDN, NameAttribute, UserFilter string
	// GroupFilter has {dn} and {name} for the person. Without it, nobody has groups.
	GroupBaseDN, GroupFilter string
}

// LDAP logs people in with a search and a bind.
type LDAP struct {
	options LDAPOptions
	servers []*url.URL
	// preferred is the index of the server that answered last.
	preferred atomic.Int64
}

// NewLDAP does not call the servers, which may be down.
func NewLDAP(o LDAPOptions) (*LDAP, error) {
	o.GroupBaseDN = cmp.Or(o.GroupBaseDN, o.BaseDN)
	l := &LDAP{options: o}
	for _, address := range o.URLs {
		server, err := url.Parse(address)
		if err != nil || server.Scheme != "ldap" && server.Scheme != "ldaps" || server.Hostname() == "" || server.User != nil || len(server.Path) > 1 {
			return nil, errors.New("each URL must be ldaps://HOST[:PORT] or ldap://HOST[:PORT]")
		}
		l.servers = append(l.servers, server)
	}
	for _, dn := range []string{o.BaseDN, o.GroupBaseDN} {
		if _, err := NormalDN(dn); err != nil {
			return nil, fmt.Errorf("the base %w", err)
		}
	}
	if _, err := ldap.CompileFilter(l.userFilter("name")); err != nil {
		return nil, fmt.Errorf("the filter for users, %s: %w", l.userFilter("NAME"), err)
	}
	if _, err := ldap.CompileFilter(o.GroupFilter); err != nil && o.GroupFilter != "" {
		return nil, fmt.Errorf("the filter for groups: %w", err)
	}
	if o.GroupFilter != "" && l.groupFilter("", "") == o.GroupFilter {
		return nil, errors.New("the filter for groups must have {dn} or {name}, or everyone would be in the same groups")
	}
	if (o.BindDN == "") != (o.BindPassword == "") {
		return nil, errors.New("the bind DN and its password must be given together")
	}
	return l, nil
}

// NormalDN returns the one spelling of a DN in which groups are compared.
func NormalDN(dn string) (string, error) {
	parsed, err := ldap.ParseDN(dn)
	if err != nil || len(parsed.RDNs) == 0 {
		return "", fmt.Errorf("%q is not a DN such as ou=groups,dc=example,dc=org", dn)
	}
	// Only ASCII is folded, which is all that String leaves: Go would fold İ to i, and a server need not.
	return readable(strings.ToLower(parsed.String())), nil
}

var escapedText = regexp.MustCompile(`\\\\|(\\[89a-f][0-9a-f])+`)

// readable undoes the escaping of what is not ASCII, so that a Chinese name can be read.
func readable(dn string) string {
	return escapedText.ReplaceAllStringFunc(dn, func(escaped string) string {
		if text, _ := hex.DecodeString(strings.ReplaceAll(escaped, `\`, "")); len(text) > 0 && utf8.Valid(text) {
			return string(text)
		}
		return escaped
	})
}

func (l *LDAP) userFilter(name string) string {
	return "(&(" + l.options.NameAttribute + "=" + ldap.EscapeFilter(name) + ")" + l.options.UserFilter + ")"
}

func (l *LDAP) groupFilter(dn, name string) string {
	return strings.NewReplacer("{dn}", ldap.EscapeFilter(dn), "{name}", ldap.EscapeFilter(name)).Replace(l.options.GroupFilter)
}

// Address lists the servers.
func (l *LDAP) Address() string { return strings.Join(l.options.URLs, ", ") }

// Check reports whether a server answers, and shows the base.
func (l *LDAP) Check(ctx context.Context) error {
	return l.ask(ctx, func(conn *ldap.Conn) error {
		_, err := conn.Search(&ldap.SearchRequest{BaseDN: l.options.BaseDN, Scope: ldap.ScopeBaseObject, Filter: "(objectClass=*)", Attributes: noAttributes})
		return err
	})
}

// Authenticate returns the person who has a name and a password.
func (l *LDAP) Authenticate(ctx context.Context, name, password string) (p Person, err error) {
	if password == "" { // To a server that is an anonymous bind, which succeeds.
		return p, fmt.Errorf("%w: the password is empty", ErrRefused)
	}
	err = l.ask(ctx, func(conn *ldap.Conn) (err error) {
		var dn string
		if p, dn, err = l.find(conn, name); err != nil {
			return err
		}
		err = conn.Bind(dn, password)
		if ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication,
			ldap.LDAPResultConstraintViolation, ldap.LDAPResultUnwillingToPerform) {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		return err
	})
	return p, err
}

// Confirm returns what the directory now has under a person's name.
func (l *LDAP) Confirm(ctx context.Context, was Person) (p Person, err error) {
	err = l.ask(ctx, func(conn *ldap.Conn) (err error) {
		p, _, err = l.find(conn, was.Name)
		return err
	})
	return p, err
}

// ask tries each server until one gives a verdict.
func (l *LDAP) ask(ctx context.Context, question func(*ldap.Conn) error) error {
	var failures []error
	first := int(l.preferred.Load())
	for i := range l.servers {
		at := (first + i) % len(l.servers)
		err := l.askOne(ctx, l.servers[at], question)
		if err == nil || errors.Is(err, ErrRefused) {
			l.preferred.Store(int64(at))
			return err
		}
		failures = append(failures, fmt.Errorf("%s: %w", l.servers[at], err))
	}
	return errors.Join(failures...)
}

// askOne dials by itself, since go-ldap's time-outs leave out the handshake of StartTLS.
func (l *LDAP) askOne(ctx context.Context, server *url.URL, question func(*ldap.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	secure, port := server.Scheme == "ldaps", ldap.DefaultLdapPort
	if secure {
		port = ldap.DefaultLdapsPort
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	config, stream := &tls.Config{ServerName: server.Hostname(), RootCAs: l.options.Roots}, socket
	if secure {
		encrypted := tls.Client(socket, config)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return err
		}
		stream = encrypted
	}
	conn := ldap.NewConn(stream, secure)
	conn.SetTimeout(timeout)
	conn.Start()
	defer conn.Close()
	if !secure && !l.options.Plaintext {
		if err := conn.StartTLS(config); err != nil {
			return fmt.Errorf("StartTLS, which only --ldap-plaintext leaves out: %w", err)
		}
	}
	if l.options.BindDN != "" {
		if err := conn.Bind(l.options.BindDN, l.options.BindPassword); err != nil {
			return fmt.Errorf("bind as %s: %w", l.options.BindDN, err)
		}
	}
	return question(conn)
}

var (
	// noAttributes is how RFC 4511 asks for none.
	noAttributes = []string{"1.1"}
	// idAttributes name an entry for good in OpenLDAP, Active Directory and 389 Directory Server.
	idAttributes   = []string{"entryUUID", "objectGUID", "nsUniqueId"}
	lockAttributes = []string{"pwdAccountLockedTime", "userAccountControl", "nsAccountLock"}
)

func (l *LDAP) find(conn *ldap.Conn, name string) (p Person, dn string, err error) {
	o := l.options
	found, err := conn.Search(&ldap.SearchRequest{
		BaseDN: o.BaseDN, Scope: ldap.ScopeWholeSubtree, Filter: l.userFilter(name), SizeLimit: 2,
		Attributes: slices.Concat([]string{o.NameAttribute}, idAttributes, lockAttributes),
	})
	switch {
	case ldap.IsErrorWithCode(err, ldap.LDAPResultSizeLimitExceeded) || err == nil && len(found.Entries) != 1:
		return p, "", fmt.Errorf("%w: no entry has that name, or several have", ErrRefused)
	case err != nil:
		return p, "", fmt.Errorf("search %s: %w", o.BaseDN, err)
	case disabled(found.Entries[0]):
		return p, "", fmt.Errorf("%w: the account is disabled", ErrRefused)
	}
	entry := found.Entries[0]
	// A server ignores case and spaces in a name, so the entry's own spelling counts.
	names := entry.GetEqualFoldAttributeValues(o.NameAttribute)
	if len(names) == 0 {
		return p, "", fmt.Errorf("the server does not show the attribute %s of %s", o.NameAttribute, entry.DN)
	}
	p = Person{Subject: subjectOf(entry), Name: names[max(0, slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) }))]}
	if o.GroupFilter == "" {
		return p, entry.DN, nil
	}
	groups, err := conn.Search(&ldap.SearchRequest{
		BaseDN: o.GroupBaseDN, Scope: ldap.ScopeWholeSubtree, Filter: l.groupFilter(entry.DN, p.Name), SizeLimit: maxGroups, Attributes: noAttributes,
	})
	if err != nil {
		return p, "", fmt.Errorf("search %s for groups: %w", o.GroupBaseDN, err)
	}
	for _, group := range groups.Entries {
		if dn, err := NormalDN(group.DN); err == nil {
			p.Groups = append(p.Groups, dn)
		}
	}
	return p, entry.DN, nil
}

func subjectOf(entry *ldap.Entry) string {
	for _, attribute := range idAttributes {
		if id := entry.GetEqualFoldRawAttributeValue(attribute); len(id) > 0 {
			return hex.EncodeToString(id)
		}
	}
	return strings.ToLower(entry.DN)
}

// disabled reports an administrator's lock. One after wrong passwords does not count, or anyone could end another's sessions.
func disabled(entry *ldap.Entry) bool {
	const accountDisable, lockedForGood = 2, "000001010000Z"
	control, _ := strconv.Atoi(entry.GetEqualFoldAttributeValue("userAccountControl"))
	return control&accountDisable != 0 || entry.GetEqualFoldAttributeValue("pwdAccountLockedTime") == lockedForGood ||
		strings.EqualFold(entry.GetEqualFoldAttributeValue("nsAccountLock"), "true")
}
