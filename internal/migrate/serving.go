package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// The tables of configs.
const (
	mainTable    = "config_info"
	historyTable = "his_config_info"
	grayTable    = "config_info_gray"
	betaTable    = "config_info_beta"
	tagTable     = "config_info_tag"
)

// twinAuthor is the user under whose name Nacos 3 copies rows between "" and "public".
const twinAuthor = "nacos_namespace_migrate"

// serving says which rows of a database its Nacos serves. An upgrade deletes
// none, and nothing records the version, so it is told from what was written.
type serving struct {
	// given is set if the operator named the version.
	given bool
	// oneGrayTable is set from Nacos 2.5 on, which serves neither betaTable nor tagTable.
	oneGrayTable bool
	// onlyPublic is set from Nacos 3 on, which serves nothing under the namespace "".
	onlyPublic bool
}

func servingOf(version string) (serving, error) {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 1 {
		return serving{}, errors.New("the address's version must be that of Nacos, such as 2.5.1")
	}
	return serving{given: true, oneGrayTable: major > 2 || major == 2 && minor >= 5, onlyPublic: major > 2}, nil
}

// A trace is the rows of a table that only some versions of Nacos write.
type trace struct{ table, column, condition string }

func (d *database) shows(ctx context.Context, traces ...trace) (bool, error) {
	for _, t := range traces {
		if !d.has[t.table+"."+t.column] {
			continue
		}
		if rows, err := d.all(ctx, t.table, "1", "WHERE "+t.column+" "+t.condition+" LIMIT 1"); len(rows) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

func (d *database) inferServing(ctx context.Context) (s serving, err error) {
	const isTwin = "= '" + twinAuthor + "'"
	twins, err := d.shows(ctx, trace{mainTable, "src_user", isTwin}, trace{grayTable, "src_user", isTwin})
	if err != nil {
		return s, err
	}
	if twins {
		// After a way back to Nacos 2, people write under "" again.
		back, err := d.shows(ctx, trace{mainTable, "gmt_modified", "> (SELECT MAX(gmt_modified) FROM " + mainTable + " WHERE tenant_id = 'public')" +
			" AND tenant_id = '' AND NOT src_user <=> '" + twinAuthor + "'"})
		if !back || err != nil {
			return serving{oneGrayTable: true, onlyPublic: true}, err
		}
	}
	s.oneGrayTable, err = d.shows(ctx,
		trace{grayTable, "id", "IS NOT NULL"}, trace{historyTable, "ext_info", "<> ''"}, trace{historyTable, "publish_type", "= 'gray'"})
	return s, err
}

// grayTables are those from which Nacos serves gray versions.
func (d *database) grayTables() []string {
	if d.serving.oneGrayTable {
		return []string{grayTable}
	}
	return []string{betaTable, tagTable}
}

// owner returns the config that a row belongs to, and false if Nacos does not
// serve it. What happened under "" before Nacos 3 is the past of "public".
func (d *database) owner(r record, table string) (e nacosclient.Entry, served bool) {
	e.Key = config.Key{Namespace: cmp.Or(r["tenant_id"], config.DefaultNamespace), Group: r["group_id"], DataID: r["data_id"]}
	if r["tenant_id"] == "" && d.serving.onlyPublic {
		return e, table == historyTable
	}
	e.Blank = r["tenant_id"] == ""
	return e, true
}

// formerTenant is the other spelling of a namespace under which a table may have rows of e.
func (d *database) formerTenant(e nacosclient.Entry, table string) string {
	if d.serving.onlyPublic && table == historyTable && e.Key.Namespace == config.DefaultNamespace {
		return ""
	}
	return e.Tenant()
}

// leftOver describes the rows that an upgrade left behind.
func (d *database) leftOver(ctx context.Context) (notes []string, err error) {
	const otherwise = "; if that is not its version, add ?version=X.Y to the address"
	if d.serving.onlyPublic {
		notes = append(notes, `the database is that of a Nacos 3, which serves "public" and not the rows under the namespace "", so those are left out`+otherwise)
	}
	old, err := d.shows(ctx, trace{betaTable, "id", "IS NOT NULL"}, trace{tagTable, "id", "IS NOT NULL"})
	if old && d.serving.oneGrayTable {
		notes = append(notes, "the database is that of Nacos 2.5 or later, which does not serve "+betaTable+" and "+tagTable+", so those are left out"+otherwise)
	}
	return notes, err
}

// mayBeNewer reports whether the database has the tables of a newer Nacos than its rows show.
func (d *database) mayBeNewer() bool {
	return !d.serving.given && !d.serving.onlyPublic && d.has[grayTable]
}

func undecided(doubt string) error {
	return errors.New(doubt + ", and the database does not show its version: add ?version=X.Y to the address")
}

// doubtGrays says why the gray versions that were read may be left over, or is nil.
func (d *database) doubtGrays() error {
	if d.mayBeNewer() && !d.serving.oneGrayTable {
		return undecided("only a Nacos before 2.5 serves it")
	}
	return nil
}

// checkNotDeleted refuses a config under "" that a Nacos 3 may have deleted as "public".
func (d *database) checkNotDeleted(ctx context.Context, e nacosclient.Entry) error {
	if !e.Blank || !d.mayBeNewer() {
		return nil
	}
	rows, err := d.all(ctx, historyTable, "tenant_id, op_type", "WHERE data_id = ? AND group_id = ? AND tenant_id IN ('', 'public') ORDER BY nid DESC LIMIT 1",
		e.Key.DataID, e.Key.Group)
	if len(rows) > 0 && rows[0]["tenant_id"] != "" && strings.TrimSpace(rows[0]["op_type"]) == nacosclient.Deleted {
		return undecided(`it was deleted under "public", so only a Nacos before 3 serves it`)
	}
	return err
}
