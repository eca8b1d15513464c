package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A database is one of Nacos's. Its tables and columns differ between versions,
// so it asks which there are.
type database struct {
	db   *sql.DB
	host string
	zone *time.Location
	// has holds the name of each table, and of each column as TABLE.COLUMN.
	has     map[string]bool
	serving serving
}

// FromMySQL reads Nacos's database at mysql://USER@HOST:PORT/NAME. The parameter
// tls=true turns TLS on, with roots if given, and loc names the time zone in which
// Nacos writes. version is that of Nacos, for a database that does not show it.
// The user in the address goes before username.
func FromMySQL(address, username, password string, roots *tls.Config) (Source, error) {
	// No error repeats the address, which may hold a password.
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") == "" {
		return nil, errors.New("the address must be like mysql://USER@HOST:3306/DATABASE")
	}
	if _, given := u.User.Password(); given {
		return nil, errors.New("the address must hold no password: that belongs in the environment")
	}
	c := mysql.NewConfig()
	c.User, c.Passwd, c.DBName = cmp.Or(u.User.Username(), username), password, strings.Trim(u.Path, "/")
	c.Net, c.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	c.Timeout, c.ReadTimeout, c.Logger = 30*time.Second, 5*time.Minute, &mysql.NopLogger{}
	d := &database{host: c.Addr, zone: time.UTC, has: map[string]bool{}}
	for name, values := range u.Query() {
		switch value := values[0]; {
		case name == "tls" && value == "true":
			c.TLS = cmp.Or(roots, &tls.Config{}).Clone()
		case name == "loc":
			if d.zone, err = time.LoadLocation(value); err != nil {
				return nil, fmt.Errorf("loc: %w", err)
			}
		case name == "version":
			if d.serving, err = servingOf(value); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("the address may have the parameters tls=true, loc=ZONE and version=X.Y, not %q", name)
		}
	}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	d.db = sql.OpenDB(connector)
	d.db.SetMaxIdleConns(nacosclient.Parallel)
	return d, nil
}

func (d *database) Host() string { return d.host }

func (d *database) Close() { _ = d.db.Close() } // Nothing was written.

func (d *database) describe(ctx context.Context) (name string, gaps []string, err error) {
	err = d.scan(ctx, "SELECT table_name AS t, column_name AS c FROM information_schema.columns WHERE table_schema = DATABASE()", nil, func(r record) {
		d.has[r["t"]], d.has[r["t"]+"."+r["c"]] = true, true
	})
	if err == nil && !d.has[mainTable] {
		err = errors.New("the database has no table config_info that this user may read: it is not Nacos's")
	}
	if err == nil && !d.serving.given {
		d.serving, err = d.inferServing(ctx)
	}
	if err == nil {
		gaps, err = d.leftOver(ctx)
	}
	for _, table := range []string{"tenant_info", "config_tags_relation", historyTable, "users", "roles", "permissions"} {
		if !d.has[table] {
			gaps = append(gaps, "there is no table "+table+" that this user may read")
		}
	}
	return "MySQL", append(gaps, "persistent instances, service settings and edits are not in MySQL: run again with the address of Nacos itself"), err
}

// A record is a row by its columns' names. NULL and a missing column are "".
type record map[string]string

func (d *database) scan(ctx context.Context, query string, args []any, visit func(record)) error {
	rows, err := d.db.QueryContext(ctx, query, args...)
	if err != nil {
		return d.failure(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			r := make(record, len(columns))
			for i, column := range columns {
				r[strings.ToLower(column)] = values[i].String
			}
			visit(r)
		}
	}
	return d.failure(cmp.Or(err, rows.Err()))
}

// failure tells the loss of the server from its refusal of one query.
func (d *database) failure(err error) error {
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused || err == nil {
		return err
	}
	return fmt.Errorf("%w from %s: %w", nacosclient.ErrUnreachable, d.host, err)
}

// all returns the rows of a table, or none if there is no such table.
func (d *database) all(ctx context.Context, table, columns, rest string, args ...any) (records []record, err error) {
	if d.has[table] {
		err = d.scan(ctx, "SELECT "+columns+" FROM "+table+" "+rest, args, func(r record) { records = append(records, r) })
	}
	return records, err
}

// of returns the rows that belong to one config. The collation may ignore case
// and trailing spaces, which Nacos's own keys do not.
func (d *database) of(ctx context.Context, e nacosclient.Entry, table, columns, rest string) ([]record, error) {
	records, err := d.all(ctx, table, columns, "WHERE data_id = ? AND COALESCE(group_id, '') = ? AND COALESCE(tenant_id, '') IN (?, ?) "+rest,
		e.Key.DataID, e.Key.Group, e.Tenant(), d.formerTenant(e, table))
	return slices.DeleteFunc(records, func(r record) bool {
		owner, served := d.owner(r, table)
		return !served || owner != nacosclient.Entry{Key: e.Key, Blank: e.Blank}
	}), err
}

func (d *database) step(r record) config.Step {
	at, _ := time.ParseInLocation(time.DateTime, r["gmt_modified"], d.zone) // A zero date stays unknown.
	return config.Step{
		Content: []byte(r["content"]), By: config.Author{User: r["src_user"], IP: r["src_ip"]}, Time: at,
		Meta: config.Meta{
			Type: r["type"], App: r["app_name"], Description: r["c_desc"], Use: r["c_use"], Effect: r["effect"], Schema: r["c_schema"],
			EncryptedDataKey: r["encrypted_data_key"],
		},
	}
}

func (d *database) Namespaces(ctx context.Context) (all []config.Namespace, err error) {
	records, err := d.all(ctx, "tenant_info", "*", "WHERE kp = '1'")
	for _, r := range records {
		if id := r["tenant_id"]; id != "" && id != config.DefaultNamespace {
			all = append(all, config.Namespace{ID: id, Name: cmp.Or(r["tenant_name"], id), Description: r["tenant_desc"]})
		}
	}
	return all, err
}

// Configs also lists the keys that have only gray versions or only a history.
// It hashes the content itself, since scripts leave the md5 column stale.
func (d *database) Configs(ctx context.Context, _ ...string) (all []nacosclient.Entry, err error) {
	seen := map[nacosclient.Entry]bool{}
	err = d.scan(ctx, "SELECT data_id, group_id, tenant_id, content FROM config_info", nil, func(r record) {
		if e, served := d.owner(r, mainTable); served {
			seen[e], e.MD5 = true, config.MD5([]byte(r["content"]))
			all = append(all, e)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, table := range append(d.grayTables(), historyTable) {
		records, err := d.all(ctx, table, "DISTINCT data_id, group_id, tenant_id", "")
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			if e, served := d.owner(r, table); served && !seen[e] {
				seen[e], all = true, append(all, e)
			}
		}
	}
	return all, nil
}

func (d *database) Main(ctx context.Context, e nacosclient.Entry) (*config.Step, error) {
	records, err := d.of(ctx, e, mainTable, "*", "")
	if len(records) == 0 || err != nil {
		return nil, err
	}
	if e.Key.Group == "" {
		return nil, errors.New("its group_id is NULL or empty, so no client can ask for it: give it a group in Nacos's database, or delete it")
	}
	if err := d.checkNotDeleted(ctx, e); err != nil {
		return nil, err
	}
	step := d.step(records[0])
	tags, err := d.of(ctx, e, "config_tags_relation", "*", "ORDER BY nid")
	for _, r := range tags {
		if r["id"] == records[0]["id"] { // Others are left from an earlier config of that key.
			step.Meta.Tags = append(step.Meta.Tags, r["tag_name"])
		}
	}
	return &step, err
}

func (d *database) grays(ctx context.Context, e nacosclient.Entry, _ map[string]*nacosclient.Row) (grays []grayVersion, err error) {
	for _, table := range d.grayTables() {
		records, err := d.of(ctx, e, table, "*", "ORDER BY id")
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			step, expression := d.step(r), cmp.Or(r["beta_ips"], r["tag_id"], nacosclient.GrayExpression(r["gray_rule"]))
			switch step.Gray = r["gray_name"]; {
			case table == betaTable || step.Gray == config.Beta:
				step.Gray, step.Rule.IPs = config.Beta, wire.SplitList(expression)
			case table == tagTable || step.Gray == config.TagGray(expression):
				step.Gray, step.Rule.Tag = config.TagGray(expression), expression
			}
			if !slices.ContainsFunc(grays, func(g grayVersion) bool { return g.Gray == step.Gray }) {
				grays = append(grays, grayVersion{Step: step, unreadable: d.doubtGrays()})
			}
		}
	}
	return grays, nil
}

func (d *database) History(ctx context.Context, e nacosclient.Entry, limit int) (rows []nacosclient.Row, err error) {
	columns := "nid, data_id, group_id, tenant_id, op_type, src_user, src_ip, gmt_modified" // Not the content.
	if d.has[historyTable+".publish_type"] {
		columns += ", publish_type"
	}
	records, err := d.of(ctx, e, historyTable, columns, fmt.Sprintf("ORDER BY nid DESC LIMIT %d", limit))
	for _, r := range records {
		step := d.step(r)
		row := nacosclient.Row{Of: e, ID: r["nid"], Op: strings.TrimSpace(r["op_type"]), By: step.By, Time: step.Time}
		if r["publish_type"] == "gray" {
			row.Gray = "unknown"
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (d *database) Past(ctx context.Context, row nacosclient.Row) (*config.Step, error) {
	records, err := d.all(ctx, historyTable, "*", "WHERE nid = ?", row.ID)
	if len(records) == 0 || err != nil {
		return nil, err
	}
	r := records[0]
	meta := nacosclient.PastMeta(r["ext_info"])
	meta.App, meta.EncryptedDataKey = r["app_name"], r["encrypted_data_key"]
	return &config.Step{Content: []byte(r["content"]), Meta: meta}, nil
}
