package migrate_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// hashOfNacos is how Nacos stores the password "nacos".
const hashOfNacos = "$2a$10$EuWPZHzz32dJN7jexM34MOeYirDdFAZm2kuWj7VEOJhhZkDrxfvUu"

func TestMigrateFromMySQL(t *testing.T) {
	t.Parallel()
	const password = "p@ss:w/ord"
	// The migration gets a user that can only read.
	mariadb, db := harness.StartMariaDB(t, "owner", "secret", "grant select on *.* to reader identified by '"+password+"';\n")
	for _, version := range []string{"nacos1", "nacos3"} {
		t.Run(version, func(t *testing.T) {
			script := []byte("create database " + version + " character set utf8mb4; use " + version + ";\n")
			for _, name := range []string{"common", version} {
				text, err := os.ReadFile("testdata/" + name + ".sql")
				require.NoError(t, err)
				script = append(script, text...)
			}
			_, err := db.ExecContext(t.Context(), string(script)+strings.ReplaceAll(
				"insert into users values ('nacos', '#', true), ('cart', '#', true), ('taken', '#', true), ('off', '#', false), ('plain', 'hush', true)", "#", hashOfNacos))
			require.NoError(t, err)
			fresh := startRollcall(t)
			n, from := fresh.node, "mysql://reader@"+mariadb.Addr+"/"+version+"?loc=Asia/Shanghai"
			n.Env = append(n.Env, "ROLLCALL_FROM_PASSWORD="+password)
			fresh.must("POST /v1/auth/users", "username", "taken", "password", "another")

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
			require.NotRegexp(t, `hush|\$2a\$|`+password, first.text+n.Log.String()+n.Run("timeline"))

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
			as := []string{"username", "cart", "password", "nacos"}
			cart.waitConfig("app.yaml", content, append(as, "tenant", "shop")...)
			cart.publish("own", "x", as...)
			_, err = cart.do("POST /v1/cs/configs", nil, configKey("app.yaml", append(as, "tenant", "shop", "content", "x")...)...)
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
