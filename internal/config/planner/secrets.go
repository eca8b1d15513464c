package planner

import (
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// reveals reports whether someone may read all versions that a transition has.
func reveals(who auth.Principal, c config.Transition) bool {
	readable := config.ReadableBy(who)
	return readable(c.Before) && readable(c.After)
}

// warnOfSecrets says what a mark, or a name that promises encryption, does and does not do.
func (d *description) warnOfSecrets(who auth.Principal) {
	var marked, unmarked, inClear []string
	for _, c := range d.Configs {
		if c.After.Marked && !c.Before.Marked {
			marked = append(marked, c.After.DataID)
		} else if c.Before.Marked && !c.After.Marked {
			unmarked = append(unmarked, c.After.DataID)
		}
	}
	for _, v := range d.Written {
		if strings.HasPrefix(v.DataID, aesplugin.Prefix) && v.EncryptedDataKey == "" && v.Op != config.Deleted {
			inClear = append(inClear, v.DataID)
		}
	}
	if who.Name() == "" && len(marked) > 0 { // Only without logins does a stranger have the right.
		d.warn("secret.no-logins", config.NameSome(marked))
	} else if len(marked) > 0 {
		d.warn("secret.marked", config.NameSome(marked))
	}
	if len(unmarked) > 0 {
		d.warn("secret.unmarked", config.NameSome(unmarked))
	}
	if len(inClear) > 0 {
		d.warn("cipher.in-clear", config.NameSome(inClear))
	}
}

// dataKey stands for a version's data key. One of the AES plug-in is drawn anew for each try, and says nothing.
func dataKey(v *config.Version) string {
	switch {
	case v.EncryptedDataKey == "":
		return ""
	case aesplugin.Applies(v.DataID):
		return "aes"
	}
	return "sha256:" + config.SHA256([]byte(v.EncryptedDataKey))[:12]
}
