package harness

import (
	"database/sql"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"

	_ "github.com/go-sql-driver/mysql" // The driver of the connection that StartMariaDB returns.
	"github.com/stretchr/testify/require"
)

// StartMariaDB starts a server with one user, who may do everything, and runs
// setUp there, a statement a line. It returns the address and that user's connection.
func StartMariaDB(t testing.TB, username, password, setUp string) (*Provider, *sql.DB) {
	t.Helper()
	dir, ip := ScratchDir(t), IP()
	me, err := user.Current()
	require.NoError(t, err)
	options := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(dir, "data"), "--innodb-log-file-size=4M"}
	out, err := exec.CommandContext(t.Context(), "mariadb-install-db", options...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	script := filepath.Join(dir, "init.sql")
	require.NoError(t, os.WriteFile(script, []byte("grant all on *.* to "+username+" identified by '"+password+"';\n"+setUp), 0o600))
	p := &Provider{IP: ip, Port: 13306, Addr: ip + ":13306"}
	StartProcess(t, exec.CommandContext(t.Context(), "/usr/sbin/mariadbd", append(options,
		"--bind-address="+ip, "--port=13306", "--socket="+filepath.Join(dir, "socket"), "--skip-name-resolve", "--init-file="+script)...,
	), NewLog(t, "MariaDB "+ip))

	db, err := sql.Open("mysql", username+":"+password+"@tcp("+p.Addr+")/?multiStatements=true")
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	Eventually(t, "MariaDB to start", func() error { return db.PingContext(t.Context()) })
	return p, db
}
