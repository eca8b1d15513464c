package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const pageSize = 50

// link returns the URL of a page. Parts are keys, places, url.Values, and pairs
// of a name and a value. Blank values are left out.
func (s *Server) link(path string, parts ...any) string {
	query := url.Values{}
	for i := 0; i < len(parts); i++ {
		switch part := parts[i].(type) {
		case config.Key:
			query["ns"], query["group"], query["dataId"] = []string{part.Namespace}, []string{part.Group}, []string{part.DataID}
		case catalog.ServiceKey:
			query["ns"], query["group"], query["service"] = []string{part.Namespace}, []string{part.Group}, []string{part.Name}
		case catalog.Place:
			query["ip"], query["port"], query["cluster"] = []string{part.IP}, []string{strconv.Itoa(part.Port)}, []string{part.Cluster}
		case url.Values:
			maps.Copy(query, part)
		case string:
			i++
			query.Set(part, fmt.Sprint(parts[i]))
		}
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 0 || values[0] == "" })
	return strings.TrimSuffix(s.prefix+path+"?"+query.Encode(), "?")
}

// param returns a field of the form, or else of the query, without the spaces around it.
func (c *call) param(name string) string {
	if posted, ok := c.r.PostForm[name]; ok {
		return strings.TrimSpace(posted[0])
	}
	return strings.TrimSpace(c.query.Get(name))
}

func (c *call) checked(name string) bool { return c.param(name) != "" }

// number returns a parameter that the console's own links set, or 0.
func (c *call) number(name string) int {
	n, _ := strconv.Atoi(c.param(name))
	return max(n, 0)
}

// typed parses what a person typed into a field, of which label is the message.
// A blank field is the zero value.
func typed[T any](c *call, name, label string, parse func(string) (T, error)) (value T, err error) {
	if text := c.param(name); text != "" {
		if value, err = parse(text); err != nil {
			return value, c.errorf(fault.Invalid, "error.field", c.t(label), text)
		}
	}
	return value, nil
}

func parseFloat(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

// splitList splits at commas, Chinese ones too, and at spaces.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '，' || unicode.IsSpace(r) })
}

// metadata reads a JSON object of strings.
func (c *call) metadata() (metadata map[string]string, err error) {
	if err := json.Unmarshal([]byte(cmp.Or(c.param("metadata"), "{}")), &metadata); err != nil {
		return nil, c.errorf(fault.Invalid, "error.metadata")
	}
	return metadata, nil
}

// uploads returns the files of a field, byte for byte.
func (c *call) uploads(name string) (uploaded []editor.File, err error) {
	if c.r.MultipartForm == nil {
		return nil, nil
	}
	for _, header := range c.r.MultipartForm.File[name] {
		file, err := header.Open()
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		uploaded = append(uploaded, editor.File{DataID: header.Filename, Content: string(content)})
	}
	return uploaded, nil
}

func (c *call) configKey() config.Key {
	return config.Key{
		Namespace: cmp.Or(c.param("ns"), config.DefaultNamespace), Group: cmp.Or(c.param("group"), config.DefaultGroup), DataID: c.param("dataId"),
	}
}

// exact is param for a name that may begin or end with a space.
func (c *call) exact(name string) string { return cmp.Or(c.query.Get(name), c.param(name)) }

func (c *call) serviceKey() catalog.ServiceKey {
	return catalog.ServiceKey{
		Namespace: cmp.Or(c.exact("ns"), catalog.DefaultNamespace), Group: cmp.Or(c.exact("group"), catalog.DefaultGroup), Name: c.exact("service"),
	}
}

// window is the page of a list that a parameter names, counting from 1.
func (c *call) window(name string) browse.Window {
	return browse.Window{Offset: (min(max(c.number(name), 1), 1<<24) - 1) * pageSize, Limit: pageSize}
}

// pager leads to the neighbours of a page.
type pager struct {
	From, To, Total int
	Previous, Next  string
}

func (c *call) pager(name string, total int) pager {
	w := c.window(name)
	p := pager{From: min(w.Offset+1, total), To: min(w.Offset+w.Limit, total), Total: total}
	path, page := strings.TrimPrefix(c.r.URL.Path, c.prefix), w.Offset/pageSize+1
	if page > 1 {
		p.Previous = c.link(path, c.query, name, max(1, min(page-1, (total+pageSize-1)/pageSize)))
	}
	if p.To < total {
		p.Next = c.link(path, c.query, name, page+1)
	}
	return p
}

// paged is a page of a list that is at hand in full.
type paged[T any] struct {
	Items []T
	Pager pager
}

func pageOf[T any](c *call, name string, all []T) paged[T] {
	return paged[T]{Items: browse.PageOf(all, c.window(name)).Items, Pager: c.pager(name, len(all))}
}

// head returns the first n of all.
func head[T any](all []T, n int) []T { return all[:min(len(all), n)] }

// period is how far back a page looks.
func (c *call) period(usual time.Duration) time.Duration {
	if d, err := clock.ParseDuration(c.param("since")); err == nil && d > 0 {
		return d
	}
	return usual
}

// stillAsSeen refuses a form whose values have changed since it was shown. It
// sends all of them back, and would undo the change.
func (c *call) stillAsSeen(now string) error {
	if c.checked("seen") && c.param("seen") != now {
		return c.errorf(fault.Conflict, "error.changed")
	}
	return nil
}

func fingerprint(values ...any) string {
	text, _ := json.Marshal(values) // They were stored as JSON.
	return config.SHA256(text)
}

func seenEdit(edit catalog.Edit) string {
	return fingerprint(catalog.Edit{Weight: edit.Weight, Metadata: edit.Metadata})
}
