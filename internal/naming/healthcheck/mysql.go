package healthcheck

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"net"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const (
	// mysqlTimeout is what Nacos allows for the login and the query together.
	mysqlTimeout = 2 * time.Second
	// primaryQuery is the one query whose result counts: as in Nacos, it takes
	// a read-only server out of a service of primaries.
	primaryQuery = "show global variables where variable_name='read_only'"
	// countReadOnly asks the same, and answers by the number of affected rows.
	countReadOnly = "select 1 from dual where concat(@@global.read_only) not in ('0', 'OFF') into @read_only"
)

// askMySQL logs in on conn and runs the check's query.
func askMySQL(ctx context.Context, conn net.Conn, check catalog.Check) (result Result) {
	// The driver trusts its server, and here whoever registered chose that.
	defer func() {
		if recover() != nil {
			result = broken(mysql.ErrMalformPkt)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, mysqlTimeout)
	defer cancel()
	// The driver does not watch ctx while it closes the session.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	readOnly, err := queryMySQL(ctx, conn, check)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return Result{Failed, message.New("healthcheck.mysql-error", refusal.Number)}
	}
	switch {
	case err != nil:
		return broken(cmp.Or(ctx.Err(), err))
	case readOnly:
		return Result{Doubtful, message.New("healthcheck.read-only")}
	default:
		return Result{Passed, message.New("healthcheck.query-ran")}
	}
}

func queryMySQL(ctx context.Context, conn net.Conn, check catalog.Check) (readOnly bool, err error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Logger = check.User, check.Password, &mysql.NopLogger{}
	config.TLSConfig = "preferred" // As the JDBC driver does, so that servers that demand TLS pass.
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return false, err
	}
	session, err := connector.Connect(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	query := cmp.Or(check.Query, "select 1")
	if query == primaryQuery {
		query = countReadOnly
	}
	// Exec skips the rows. Query would allocate as many columns as the server
	// announces, and a false number there would end this process.
	result, err := session.(driver.ExecerContext).ExecContext(ctx, query, nil)
	if err != nil || check.Query != primaryQuery {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
