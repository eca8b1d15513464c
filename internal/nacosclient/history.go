package nacosclient

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// The operations in Nacos's history.
const (
	Inserted = "I"
	Updated  = "U"
	Deleted  = "D"
)

// Row is a change in Nacos's history. That of an insert holds the new content,
// and that of an update or a deletion the content from before it.
type Row struct {
	Of   Entry
	ID   string
	Op   string
	By   config.Author
	Time time.Time
	// Gray is the name of the gray version that changed, or "" for the main one.
	Gray string
}

// A moment is a time in milliseconds, or as Jackson writes one.
type moment struct{ time.Time }

func (m *moment) UnmarshalJSON(text []byte) error {
	var millis int64
	if json.Unmarshal(text, &millis) == nil {
		if millis > 0 {
			m.Time = time.UnixMilli(millis)
		}
		return nil
	}
	// Older versions leave the colon out of the zone.
	if t, err := time.Parse(`"2006-01-02T15:04:05Z0700"`, string(text)); err == nil {
		m.Time = t
		return nil
	}
	return m.Time.UnmarshalJSON(text)
}

type historyRow struct {
	ID                           json.Number
	OpType, SrcUser, SrcIP       string
	PublishType, GrayName        string
	LastModifiedTime, ModifyTime moment
}

// History lists the changes of a config, newest first and without content. It
// reads all, or at least limit of them unless that is 0.
func (c *Client) History(ctx context.Context, e Entry, limit int) ([]Row, error) {
	req := request{route: "GET /v1/cs/history", params: e.params("search", "accurate"), v3: "GET /v3/admin/cs/history/list", v3Params: e.params()}
	const longestPage = 500
	listed, _, err := pages[historyRow](ctx, c, req, min(cmp.Or(limit, longestPage), longestPage), limit)
	rows := make([]Row, len(listed))
	for i, r := range listed {
		rows[i] = Row{
			Of: e, ID: r.ID.String(), Op: strings.TrimSpace(r.OpType), By: config.Author{User: r.SrcUser, IP: r.SrcIP},
			Time: cmp.Or(r.LastModifiedTime.Time, r.ModifyTime.Time),
		}
		if r.PublishType != "gray" || err != nil {
			continue
		}
		rows[i].Gray = r.GrayName
		if r.GrayName == "" { // Nacos 3 names it only in the detail.
			var detail *configRow
			detail, err = c.detail(ctx, rows[i])
			rows[i].Gray = cmp.Or(cmp.Or(detail, &configRow{}).GrayName, "unknown")
		}
	}
	return rows, err
}

func (c *Client) detail(ctx context.Context, row Row) (*configRow, error) {
	return lookUp[configRow](ctx, c, request{route: "GET /v1/cs/history", v3: "GET /v3/admin/cs/history", params: row.Of.params("nid", row.ID)})
}

// Past returns the version that a row holds, without author and time, or nil if
// the server no longer has it.
func (c *Client) Past(ctx context.Context, row Row) (*config.Step, error) {
	d, err := c.detail(ctx, row)
	if d == nil || err != nil {
		return nil, err
	}
	meta := PastMeta(d.ExtInfo)
	meta.App = d.AppName
	content, ok := d.stored(row.Of.Key)
	if ok { // Otherwise the text is all that can be had.
		meta.EncryptedDataKey = d.EncryptedDataKey
	}
	meta.Secret = row.Of.Secret
	return &config.Step{Content: content, Meta: meta}, nil
}

// PastMeta reads what Nacos, from 2.5 on, keeps beside the content of a row.
func PastMeta(extInfo string) config.Meta {
	var info wire.ExtInfo
	_ = json.Unmarshal([]byte(extInfo), &info) // Older rows have none.
	return config.Meta{Type: info.Type, Description: info.Description, Use: info.Use, Effect: info.Effect, Schema: info.Schema, Tags: wire.SplitList(info.Tags)}
}

// GrayExpression returns the addresses or the tag in one of Nacos's gray rules,
// or "" if it is none.
func GrayExpression(rule string) string {
	var parsed struct{ Expr string }
	_ = json.Unmarshal([]byte(rule), &parsed) // A version without a rule is refused later.
	return parsed.Expr
}

// Held reports whether one of the rows holds a main version with that md5. past
// reads a row, as Client.Past does.
func Held(ctx context.Context, past func(context.Context, Row) (*config.Step, error), rows []Row, md5 string) (bool, error) {
	for _, row := range rows {
		if row.Gray != "" {
			continue
		}
		if step, err := past(ctx, row); err != nil || step != nil && config.MD5(step.Content) == md5 {
			return err == nil, err
		}
	}
	return false, nil
}
