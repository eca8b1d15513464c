package console

import (
	"html/template"
	"net/url"
	"regexp"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// All tabs of a browser share one login, so a page says whom it was opened for: in
// a field of each form, and in a header of whatever its script asks.
const (
	openerField  = "opened-by"
	openerHeader = "Console-User"
)

var errOtherUser = fault.Define(fault.Conflict, "other-user")

// postForm finds only the templates' own tags, since users' text is escaped.
var postForm = regexp.MustCompile(`<form [^>]*method="post"[^>]*>`)

// signForms adds the user's name to every form of a page that changes something.
func (c *call) signForms(page []byte) []byte {
	if c.me == nil {
		return page
	}
	field := `<input type="hidden" name="` + openerField + `" value="` + template.HTMLEscapeString(url.PathEscape(c.me.Name)) + `">`
	return postForm.ReplaceAllFunc(page, func(tag []byte) []byte { return []byte(string(tag) + field) })
}

// checkOpener refuses a request from a page that was opened by someone other than the user.
func (c *call) checkOpener(stated []string) error {
	for _, escaped := range stated {
		if opener, _ := url.PathUnescape(escaped); opener != c.me.Name && c.me.Name != "" {
			return errOtherUser.With("auth.other-user", opener, c.me.Name)
		}
	}
	return nil
}
