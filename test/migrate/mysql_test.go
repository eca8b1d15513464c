package migrate_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const (
	// hashOfNacos is how Nacos's schema spells the password "nacos".
	hashOfNacos    = "$2a$10$EuWPZHzz32dJN7jexM34MOeYirDdFAZm2kuWj7VEOJhhZkDrxfvUu"
	readerPassword = "p@ss:w/ord"
)

func hashOf(t *testing.T, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	require.NoError(t, err)
	return string(hash)
}

// A mariaDB holds the databases of several Nacoses.
type mariaDB struct {
	*sql.DB
	addr string
}

// load makes a database from files of testdata and further statements. It
// returns its address for a user that can only read.
func (m mariaDB) load(t *testing.T, statements string, files ...string) string {
	name := "nacos_" + rand.Text()
	script := []byte("create database " + name + " character set utf8mb4; use " + name + ";\n")
	for _, file := range files {
		text, err := os.ReadFile("testdata/" + file + ".sql")
		require.NoError(t, err)
		script = append(script, text...)
	}
	_, err := m.ExecContext(t.Context(), string(script)+statements)
	require.NoError(t, err)
	return "mysql://reader@" + m.addr + "/" + name + "?loc=Asia/Shanghai"
}

func startTarget(t *testing.T) *server {
	fresh := startRollcall(t)
	fresh.node.Env = append(fresh.node.Env, "ROLLCALL_FROM_PASSWORD="+readerPassword)
	return fresh
}

func TestMigrateFromMySQL(t *testing.T) {
	t.Parallel()
	process, db := harness.StartMariaDB(t, "owner", "secret", "grant select on *.* to reader identified by '"+readerPassword+"';\n")
	m := mariaDB{db, process.Addr}
	t.Run("everything", m.testEverything)
	t.Run("well-known passwords", m.testWellKnownPasswords)
	t.Run("the first administrator of an open Rollcall", m.testFirstAdministrator)
	t.Run("rights that were taken away", m.testRightsThatWereTakenAway)
	t.Run("rows that an upgrade left", m.testRowsThatAnUpgradeLeft)
	t.Run("a row without a group", m.testRowWithoutGroup)
	t.Run("an encrypted config", m.testEncrypted)
}

func (m mariaDB) testEncrypted(t *testing.T) {
	// Nacos's AES plug-in made these.
	const dataKey, ciphertext = "MGMzY2VmYTQ3Y2Y3MTY1MjE5MWZhNzIwOWU0ZjBlY2I=", "2e69693eecfea529155818c5c9849eacb24108b461d08d5ffe5d532679be546a"
	from, fresh := m.load(t, noConfigs+"alter table config_info add encrypted_data_key text;"+
		"insert into config_info (id, data_id, group_id, tenant_id, content, encrypted_data_key) values "+
		"(1, 'cipher-aes-db', 'DEFAULT_GROUP', '', '"+ciphertext+"', '"+dataKey+"');", "common"), startTarget(t)
	require.Zero(t, runMigrate(t, fresh.node, from).code)
	fresh.waitConfig("cipher-aes-db", "password: 密码\r\n")
	require.Equal(t, "password: 密码\r\n", fresh.node.Run("config", "get", "cipher-aes-db"))
	forSDKs := fresh.must("GET /v3/client/cs/config", "dataId", "cipher-aes-db", "groupName", harness.Group)
	require.Contains(t, forSDKs, ciphertext)
	require.Contains(t, forSDKs, dataKey)
}

func (m mariaDB) testEverything(t *testing.T) {
	for _, version := range []string{"nacos1", "nacos3"} {
		t.Run(version, func(t *testing.T) {
			from := m.load(t, strings.ReplaceAll(
				"insert into users values ('nacos', '#', true), ('cart', '#', true), ('taken', '#', true), ('off', '#', false), ('plain', 'hush', true)", "#", hashOf(t, "of the cart")),
				"common", version)
			fresh := startTarget(t)
			n := fresh.node
			fresh.must("POST /v1/auth/users", "username", "taken", "password", "another-secret")

			left := []string{
				"refused config public/DEFAULT_GROUP/empty", "refused config public/DEFAULT_GROUP/no/slash", "refused config public/DEFAULT_GROUP/twin",
				"refused user off", "refused user plain", "different user taken", "refused role member ROLE_ADMIN taken", "refused permission shoppers r (a|b):*:*",
			}
			require.Equal(t, left, runMigrate(t, n, from, "--dry-run").findings())
			require.NotContains(t, n.Run("user", "list"), "cart")
			first := runMigrate(t, n, from)
			require.Equal(t, 1, first.code)
			require.Equal(t, left, first.findings())
			require.Contains(t, first.Notes, `public/DEFAULT_GROUP/alike exists under both "" and "public", with the same content`)
			require.Equal(t, 9, first.Comparison.Compared)
			require.Len(t, first.Comparison.Mismatches, 2)
			require.NotRegexp(t, `hush|\$2a\$|`+readerPassword, first.text+n.Log.String()+n.Run("timeline"))

			const content = "name: 商店 \U0001F600\r\n"
			require.Contains(t, n.Run("namespace", "list"), "商店")
			require.Equal(t, []string{"one", "two", content}, history(t, n, "app.yaml", "-n", "shop"))
			require.Regexp(t, `"user":"bob"[^}]*"time":"2024-01-02T08:00:00\+08:00"`, n.Run("config", "history", "app.yaml", "-n", "shop", "--json"))
			require.Equal(t, []string{"last words", "deleted"}, history(t, n, "gone"))
			require.Equal(t, []string{"before the upgrade", "same"}, history(t, n, "alike"))
			shown := fresh.must("GET /v1/cs/configs", configKey("app.yaml", "tenant", "shop", "show", "all")...)
			for _, want := range []string{`"type":"yaml"`, `"appName":"cart"`, `"desc":"the cart"`, `"use":"test"`, `"configTags":"a,b"`} {
				require.Contains(t, shown, want)
			}
			require.Contains(t, fresh.must("GET /v1/cs/configs", configKey("app.yaml", "tenant", "shop", "beta", "true")...), `"betaIps":"127.9.9.9,127.9.9.8"`)
			fresh.waitConfig("app.yaml", "for blue", "tenant", "shop", "tag", "blue")
			fresh.waitConfig("APP.yaml", "another case", "tenant", "shop")
			fresh.waitConfig("stray", "found", "tenant", "never-created")
			fresh.waitConfig("twin", "under blank")

			// The user logs in with the password it had, and has the rights it had.
			cart := &server{t: t, addr: fresh.addr}
			as := []string{"username", "cart", "password", "of the cart"}
			cart.waitConfig("app.yaml", content, append(as, "tenant", "shop")...)
			cart.publish("own", "x", as...)
			_, err := cart.do("POST /v1/cs/configs", nil, configKey("app.yaml", append(as, "tenant", "shop", "content", "x")...)...)
			require.ErrorContains(t, err, "status 403")

			again := runMigrate(t, n, from)
			require.Equal(t, left, again.findings())
			for kind, counts := range again.Counts {
				require.Zero(t, counts["copied"], kind)
			}
			require.Contains(t, runMigrate(t, n, from, "--twins", "public", "--overwrite").findings(), "replaced config public/DEFAULT_GROUP/twin")
			fresh.waitConfig("twin", "under public")
		})
	}
}

// noConfigs empties the tables that common.sql fills.
const noConfigs = "delete from config_info; delete from his_config_info; delete from roles; delete from permissions;"

func (s *server) logsIn(user, password string) bool {
	_, err := (&server{t: s.t, addr: s.addr}).do("POST /v1/auth/users/login", nil, "username", user, "password", password)
	return err == nil
}

func (m mariaDB) testWellKnownPasswords(t *testing.T) {
	passwords := map[string]string{"LDAP_ann": "nacos", "LDAP_bob": "the value of ldap.default.password", "shop": "nacos", "ci": "123456", "pay": "pay"}
	statements := []byte(noConfigs + "insert into roles values ('LDAP_ann', 'ROLE_ADMIN'), ('shop', 'shoppers');")
	for user, password := range passwords {
		statements = fmt.Appendf(statements, "insert into users values ('%s', '%s', true);", user, hashOf(t, password))
	}
	from, fresh := m.load(t, string(statements), "common"), startTarget(t)
	for _, flags := range [][]string{{"--dry-run"}, nil, nil} {
		got := runMigrate(t, fresh.node, from, flags...)
		for user, password := range passwords {
			require.False(t, fresh.logsIn(user, password), user)
		}
		require.Equal(t, []string{"refused password ci", "refused password pay", "refused password shop"}, got.findings())
	}
	require.Regexp(t, `LDAP_ann +ROLE_ADMIN`, fresh.node.Run("user", "list"))
	require.Contains(t, fresh.node.Run("user", "list", "--json"), `{"name":"shop","roles":["shoppers"],"admin":false,"noPassword":true,`)

	// The passwords are changed in Nacos.
	address, err := url.Parse(from)
	require.NoError(t, err)
	_, err = m.ExecContext(t.Context(), "update "+address.Path[1:]+".users set password = ?", hashOf(t, "a better one"))
	require.NoError(t, err)
	require.Zero(t, runMigrate(t, fresh.node, from).code)
	require.True(t, fresh.logsIn("shop", "a better one"))
	require.False(t, fresh.logsIn("LDAP_ann", "a better one"))
}

func (m mariaDB) testFirstAdministrator(t *testing.T) {
	from := m.load(t, noConfigs+"insert into users values ('nacos', '"+hashOfNacos+"', true); insert into roles values ('nacos', 'ROLE_ADMIN');", "common")
	n := harness.StartNode(t)
	n.Env = append(n.Env, "ROLLCALL_FROM_PASSWORD="+readerPassword)
	require.Zero(t, runMigrate(t, n, from).code)
	n.Stop()
	n.Env = append(n.Env, "ROLLCALL_AUTH=on", "ROLLCALL_ADMIN_PASSWORD=chosen here")
	n.Start()
	fresh := &server{t: t, addr: n.Addr()}
	require.False(t, fresh.logsIn("nacos", "nacos"))
	require.True(t, fresh.logsIn("nacos", "chosen here"))
}

func (m mariaDB) testRightsThatWereTakenAway(t *testing.T) {
	from := m.load(t, noConfigs+strings.ReplaceAll(`insert into users values ('ann', '#', true), ('bob', '#', true);
		insert into roles values ('ann', 'ROLE_ADMIN'), ('bob', 'shoppers'); insert into permissions values ('shoppers', 'shop:*:*', 'r')`, "#", hashOf(t, "a good one")), "common")
	n := startTarget(t).node
	require.Zero(t, runMigrate(t, n, from).code)
	n.Run("role", "take", "ROLE_ADMIN", "ann")
	n.Run("role", "revoke", "shoppers", "shop:*:*", "r")
	n.Run("user", "delete", "bob")
	require.Equal(t, []string{
		"different user bob", "different role member ROLE_ADMIN ann", "different role member shoppers bob", "different permission shoppers r shop:*:*",
	}, runMigrate(t, n, from).findings())
	require.NotRegexp(t, `ann|bob|shop`, n.Run("role", "list"))
}

func (m mariaDB) testRowsThatAnUpgradeLeft(t *testing.T) {
	const app = "insert into config_info (id, data_id, group_id, tenant_id, content) values (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'main');"
	upgraded := func(statements string) string {
		return m.load(t, noConfigs+app+statements, "common", "nacos1", "nacos3")
	}
	absent := func(s *server, key ...string) {
		t.Helper()
		_, err := s.do("GET /v1/cs/configs", nil, key...)
		require.ErrorIs(t, err, errAbsent, key)
	}
	blue := configKey("app.yaml", "tenant", "shop", "tag", "blue")

	// A Nacos 3 that no longer writes to the old tables or under "".
	fresh := startTarget(t)
	got := runMigrate(t, fresh.node, upgraded(`delete from config_info_gray where gray_name = 'tag_blue';
		insert into config_info (id, data_id, group_id, tenant_id, content, src_user) values
		  (2, 'untouched', 'DEFAULT_GROUP', '', 'same', 'ann'), (3, 'untouched', 'DEFAULT_GROUP', 'public', 'same', 'nacos_namespace_migrate'),
		  (4, 'edited', 'DEFAULT_GROUP', '', 'before', 'ann'), (5, 'edited', 'DEFAULT_GROUP', 'public', 'after', 'bob'),
		  (6, 'deleted', 'DEFAULT_GROUP', '', 'last words', 'ann');
		insert into his_config_info (nid, data_id, group_id, tenant_id, op_type, content) values
		  (1, 'edited', 'DEFAULT_GROUP', '', 'U', 'at first'), (2, 'edited', 'DEFAULT_GROUP', 'public', 'U', 'before'),
		  (3, 'deleted', 'DEFAULT_GROUP', 'public', 'D', 'last words')`))
	absent(fresh, blue...)
	absent(fresh, configKey("deleted")...)
	require.Equal(t, []string{"at first", "before", "after"}, history(t, fresh.node, "edited"))
	fresh.waitConfig("untouched", "same")
	require.Zero(t, got.code, got.text)

	// A Nacos 3 that was taken back to 2.5.
	fresh = startTarget(t)
	got = runMigrate(t, fresh.node, upgraded(`insert into config_info (id, data_id, group_id, tenant_id, content, src_user, gmt_modified) values
		(2, 'back', 'DEFAULT_GROUP', 'public', 'stale', 'nacos_namespace_migrate', '2025-01-01'), (3, 'back', 'DEFAULT_GROUP', '', 'served', 'ann', '2025-02-01')`), "--twins", "blank")
	require.Zero(t, got.code, got.text)
	fresh.waitConfig("back", "served")

	// Newer tables, and no sign of whether the upgrade followed.
	fresh = startTarget(t)
	from := upgraded(`delete from config_info_gray;
		insert into config_info (id, data_id, group_id, tenant_id, content) values (2, 'deleted', 'DEFAULT_GROUP', '', 'x');
		insert into his_config_info (nid, data_id, group_id, tenant_id, op_type, content) values (3, 'deleted', 'DEFAULT_GROUP', 'public', 'D', 'x')`)
	require.Equal(t, []string{
		"refused config public/DEFAULT_GROUP/deleted", "refused gray version shop/DEFAULT_GROUP/app.yaml (beta)", "refused gray version shop/DEFAULT_GROUP/app.yaml (tag_blue)",
	}, runMigrate(t, fresh.node, from).findings())
	require.Zero(t, runMigrate(t, fresh.node, from+"&version=3.0.3").code)
	absent(fresh, blue...)
	require.Zero(t, runMigrate(t, fresh.node, from+"&version=2.4.3").code)
	require.Equal(t, "for blue", fresh.must("GET /v1/cs/configs", blue...))
}

func (m mariaDB) testRowWithoutGroup(t *testing.T) {
	from := m.load(t, noConfigs+"insert into config_info (id, data_id, group_id, tenant_id, content) values (1, 'lost', null, '', 'x')", "common")
	n := startTarget(t).node
	for _, flags := range [][]string{{"--dry-run"}, nil} {
		got := runMigrate(t, n, from, flags...)
		require.Equal(t, 1, got.code)
		require.Equal(t, []string{"refused config public//lost"}, got.findings())
		require.Contains(t, got.text, "its group_id is NULL")
		require.NotContains(t, got.text, "changed during the run")
	}
}
