package nacosclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// configPage is small because before Nacos 3 a page holds the content.
const configPage = 100

// Entry is a config in a server's list.
type Entry struct {
	Key config.Key
	// Blank is set if the server stores it under the namespace "", not "public".
	Blank bool
	// MD5 is that of the main version, or "" if there is none.
	MD5 string
	// Number is that of the newest version, on Rollcall.
	Number int
	// Copied is set, on Rollcall, if migrate or a bridge wrote the main version.
	Copied bool
	// Secret is set, on Rollcall, if the config is secret.
	Secret bool
}

// Tenant is the namespace as the server spells it.
func (e Entry) Tenant() string {
	if e.Blank {
		return ""
	}
	return e.Key.Namespace
}

// params name the config for every version of the API.
func (e Entry) params(more ...string) url.Values {
	return params(append(more, "dataId", e.Key.DataID, "group", e.Key.Group, "groupName", e.Key.Group, "tenant", e.Tenant(), "namespaceId", e.Tenant())...)
}

// Entry names a config that is not in the server's list.
func (s Server) Entry(key config.Key) Entry {
	return Entry{Key: key, Blank: key.Namespace == config.DefaultNamespace && !s.v3()}
}

// Configs lists the configs of the namespaces that the server knows, and of also.
// Before Nacos 3 a key may come twice, under "" and under "public".
func (c *Client) Configs(ctx context.Context, also ...string) (all []Entry, err error) {
	server, err := c.Server(ctx)
	if err != nil {
		return nil, err
	}
	if server.Rollcall {
		standings, err := API(ctx, c, ops.ListStandings, ops.None{})
		for _, s := range standings.Configs {
			main := cmp.Or(s.Main, &config.Version{})
			all = append(all, Entry{Key: s.Key, MD5: main.MD5, Number: s.Newest.Number, Copied: IsCopy(*main), Secret: s.Secret()})
		}
		return all, err
	}
	tenants, err := c.namespaceIDs(ctx, also)
	if err != nil {
		return nil, err
	}
	if !server.v3() {
		tenants = slices.Insert(tenants, 0, "")
	}
	for _, tenant := range tenants {
		entries, err := c.configsOf(ctx, server, tenant)
		if Status(err) == http.StatusBadRequest && slices.Contains(also, tenant) {
			continue // The other server's namespace has a name that this one does not allow.
		} else if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// configsOf reads on until it has as many as the server counts, since Nacos's
// pages have no order and shift under writes.
func (c *Client) configsOf(ctx context.Context, server Server, tenant string) ([]Entry, error) {
	const attempts = 3
	req := request{
		route: "GET /v1/cs/configs", params: params("search", "accurate", "dataId", "", "group", "", "tenant", tenant),
		v3: "GET /v3/admin/cs/config/list", v3Params: params("search", "accurate", "namespaceId", tenant),
	}
	found := map[config.Key]Entry{}
	for range attempts {
		rows, total, err := pages[configRow](ctx, c, req, configPage, 0)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			key := config.Key{Namespace: cmp.Or(tenant, config.DefaultNamespace), Group: cmp.Or(row.Group, row.GroupName), DataID: row.DataID}
			if !server.v3() {
				content, _ := row.stored(key)
				row.MD5 = config.MD5(content)
			}
			found[key] = Entry{Key: key, Blank: tenant == "", MD5: row.MD5}
		}
		if len(found) >= total {
			return slices.SortedFunc(maps.Values(found), func(a, b Entry) int { return a.Key.Compare(b.Key) }), nil
		}
	}
	return nil, fmt.Errorf("%s counts more configs in the namespace %q than it lists", c.Host(), tenant)
}

// pages reads a paged list to its end, or until it has limit rows unless that is 0.
func pages[T any](ctx context.Context, c *Client, req request, size, limit int) (rows []T, total int, err error) {
	for number := 1; ; number++ {
		for _, form := range []url.Values{req.params, req.v3Params} {
			maps.Copy(form, params("pageNo", strconv.Itoa(number), "pageSize", strconv.Itoa(size)))
		}
		page, err := call[struct {
			TotalCount int
			PageItems  []T
		}](ctx, c, req)
		if err != nil {
			return nil, 0, err
		}
		rows = append(rows, page.PageItems...)
		if len(page.PageItems) == 0 || len(rows) >= page.TotalCount || limit > 0 && len(rows) >= limit {
			return rows, page.TotalCount, nil
		}
	}
}

// configRow is a config, or a past version, in any of Nacos's descriptions of one.
type configRow struct {
	DataID, Group, GroupName                             string
	Content, MD5, EncryptedDataKey                       string
	Type, AppName, Desc, Use, Effect, Schema, ConfigTags string
	CreateUser, CreateIP                                 string
	ModifyTime                                           moment
	BetaIPs, GrayRule, GrayName, ExtInfo                 string
}

func (r configRow) step(e Entry) (config.Step, error) {
	content, ok := r.stored(e.Key)
	if !ok {
		return config.Step{}, errors.New("the server decrypted it with a plug-in that Rollcall lacks, so its stored bytes can only be copied from MySQL")
	}
	return config.Step{
		Content: content, By: config.Author{User: r.CreateUser, IP: r.CreateIP}, Time: r.ModifyTime.Time,
		Meta: config.Meta{
			Type: r.Type, App: r.AppName, Description: r.Desc, Tags: wire.SplitList(r.ConfigTags),
			Use: r.Use, Effect: r.Effect, Schema: r.Schema, EncryptedDataKey: r.EncryptedDataKey, Secret: e.Secret,
		},
	}, nil
}

// Main returns the main version of a config, or nil.
func (c *Client) Main(ctx context.Context, e Entry) (*config.Step, error) {
	row, err := lookUp[configRow](ctx, c, request{route: "GET /v1/cs/configs", params: e.params("show", "all"), v3: "GET /v3/admin/cs/config", v3Params: e.params()})
	if row == nil || err != nil {
		return nil, err
	}
	step, err := row.step(e)
	return &step, err
}

// Beta returns the beta version of a config, or nil.
func (c *Client) Beta(ctx context.Context, e Entry) (*config.Step, error) {
	row, err := lookUp[configRow](ctx, c, request{route: "GET /v1/cs/configs", params: e.params("beta", "true"), v3: "GET /v3/admin/cs/config/beta", v3Params: e.params()})
	if row == nil || err != nil {
		return nil, err
	}
	step, err := row.step(e)
	step.Gray, step.Rule.IPs = config.Beta, wire.SplitList(cmp.Or(row.BetaIPs, GrayExpression(row.GrayRule)))
	return &step, err
}

// ErrTagHidden means that the server may have a version for a tag, but does not give it out.
var ErrTagHidden = errors.New("only MySQL has its content")

// Tagged returns the version of a config for a tag, without its name and rule, or nil.
func (c *Client) Tagged(ctx context.Context, e Entry, tag string) (*config.Step, error) {
	server, err := c.Server(ctx)
	if err != nil {
		return nil, err
	}
	got, err := c.send(ctx, request{route: "GET /v1/cs/configs", params: e.params("tag", tag)})
	switch status := Status(err); {
	case status == http.StatusNotFound && (!server.v3() || strings.Contains(err.Error(), "config data not exist")):
		return nil, nil
	case lacksRoute(err): // Only v1 takes a tag, and Nacos 3.2 has no v1.
		return nil, fmt.Errorf("%s has no API that reads the version for a tag: %w", server.Name, ErrTagHidden)
	case err != nil:
		return nil, err
	case got.header.Get("isBeta") != "":
		return nil, fmt.Errorf("this machine is in the config's beta, which hides the version for a tag: %w", ErrTagHidden)
	}
	step, err := configRow{Content: string(got.body), MD5: got.header.Get("Content-MD5"), EncryptedDataKey: got.header.Get("Encrypted-Data-Key")}.step(e)
	return &step, err
}

// Write publishes or deletes the main version of a config, unless that is no
// longer as the entry says. Nacos can check so only when publishing, from 2.x on;
// otherwise a moment passes between the check and the write.
func (c *Client) Write(ctx context.Context, e Entry, step config.Step) error {
	server, err := c.Server(ctx)
	if err != nil {
		return err
	}
	if server.Rollcall {
		return c.Import(ctx, config.Import{Key: e.Key, After: e.Number, Steps: []config.Step{step}})
	}
	current, err := c.Main(ctx, e)
	if err != nil {
		return err
	}
	if (current == nil) != (e.MD5 == "") || current != nil && config.MD5(current.Content) != e.MD5 {
		return config.ErrChanged
	}
	if step.Delete {
		return c.confirm(ctx, request{route: "DELETE /v1/cs/configs", v3: "DELETE /v3/admin/cs/config", params: e.params()})
	}
	if step, err = server.canHold(e.Key, step); err != nil {
		return err
	}
	m, tags := step.Meta, strings.Join(step.Meta.Tags, ",")
	form := e.params("content", string(step.Content), "type", m.Type, "appName", m.App, "desc", m.Description, "config_tags", tags, "configTags", tags,
		"use", m.Use, "effect", m.Effect, "schema", m.Schema, "encryptedDataKey", m.EncryptedDataKey)
	maps.DeleteFunc(form, func(_ string, v []string) bool { return v[0] == "" })
	// With an md5 that nothing has, Nacos creates a config but replaces none.
	header := http.Header{"Casmd5": {cmp.Or(e.MD5, strings.Repeat("0", 32))}}
	return c.confirm(ctx, request{route: "POST /v1/cs/configs", v3: "POST /v3/admin/cs/config", params: form, header: header})
}

// Import adds versions to a config of a Rollcall.
func (c *Client) Import(ctx context.Context, in config.Import) error {
	_, err := API(ctx, c, ops.ImportVersions, ops.Body(in))
	return err
}

// copiedFrom starts the message of each version that migrate or the bridge writes.
// It permits replacing the version, so it is not what a person would write.
const copiedFrom = "[migration] copied from "

// CopiedFrom is the message for a version that comes from host.
func CopiedFrom(host string) string { return copiedFrom + host }

// IsCopy reports whether migrate or the bridge wrote the version.
func IsCopy(v config.Version) bool { return strings.HasPrefix(v.Message, copiedFrom) }
