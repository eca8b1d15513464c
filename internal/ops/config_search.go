package ops

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// ConfigGray names the main version of a config or, with Gray, a gray one, such as config.Beta.
type ConfigGray struct {
	config.Key
	Gray string
}

// ShowConfig returns that very version, whoever asks, or config.ErrNotFound. Unlike
// FetchConfig, it is no evidence that an application has the content.
var ShowConfig = onConfig(Spec{Access: Read, ForApplications: true}, func(c call, in ConfigGray) (config.Entry, error) {
	entry, err := c.Configs.Show(c, in.Key, in.Gray)
	if refusal := entry.Require(c.who); refusal != nil {
		return config.Entry{}, refusal
	}
	return entry, err
})

// ConfigAt names the main version of a config, or one by its number.
type ConfigAt struct {
	ConfigName
	Version int `query:"version" minimum:"0" name:"at" placeholder:"VERSION" doc:"This version from the history, and not the current one."`
}

// GetConfig is ShowConfig or GetConfigVersion.
var GetConfig = declare(Spec{
	Access: Read, Route: "GET /config", ID: "get-config", Summary: "Read a config, or one of its versions",
	Description: "Answers with the main version whoever asks, and does not count as a listener's fetch.",
}, func(c call, in ConfigAt) (config.Document, error) {
	if in.Version != 0 {
		revision, err := GetConfigVersion.run(c, ConfigVersion{Key: in.ConfigKey(), Number: in.Version})
		return revision.Document, err
	}
	entry, err := ShowConfig.run(c, ConfigGray{Key: in.ConfigKey()})
	return entry.Document, err
})

// SearchConfigs lists the main versions that match and that the caller may read, in key order.
var SearchConfigs = declare(Spec{Access: Filtered, ForApplications: true}, func(c call, q config.Query) (page browse.Page[config.Entry], err error) {
	if err := auth.RequireList(c.who, q.Namespace); err != nil {
		return page, err
	}
	c.noteSearch(q.Namespace, q.Content)
	return c.Configs.List(c, q, config.ReadableBy(c.who))
})

// ConfigSelection selects configs of one namespace.
type ConfigSelection struct {
	Namespace string `query:"namespace" default:"public"`
	Group     string `query:"group" doc:"A pattern in which * is any text. All groups if empty."`
	DataID    string `query:"dataId" doc:"A pattern in which * is any text."`
	App       string `query:"app"`
}

func (s ConfigSelection) filter() config.Filter {
	return config.Filter{Namespace: s.Namespace, Group: s.Group, DataID: s.DataID, App: s.App, Wildcards: true}
}

// ConfigListing asks for a page of configs.
type ConfigListing struct {
	ConfigSelection
	Contains string `query:"contains" doc:"Text that the content holds."`
	Offset   int    `query:"offset"`
	Limit    int    `query:"limit" doc:"All if 0."`
}

// ConfigList is a page of configs, and the number on all pages.
type ConfigList struct {
	Total   int            `json:"total"`
	Configs []ListedConfig `json:"configs"`
}

// ListedConfig is a config's main version, and the names of its gray ones.
type ListedConfig struct {
	config.Version
	Grays []string `json:"grays,omitempty"`
}

// ListConfigs is SearchConfigs without the content.
var ListConfigs = declare(Spec{
	Access: Filtered, Route: "GET /configs", ID: "list-configs", Summary: "List configs",
}, func(c call, in ConfigListing) (ConfigList, error) {
	q := config.Query{Filter: in.filter(), Offset: in.Offset, Limit: in.Limit}
	if in.Contains != "" {
		q.Content = "*" + in.Contains + "*"
	}
	page, err := SearchConfigs.run(c, q)
	list := ConfigList{Total: page.Total, Configs: make([]ListedConfig, 0, len(page.Items))}
	for entry := range timeslice.Values(page.Items, 1) {
		list.Configs = append(list.Configs, ListedConfig{Version: entry.Version, Grays: entry.Config.GrayNames()})
	}
	return list, err
})

// BrowseConfigs searches the configs that the caller may read, in all namespaces.
var BrowseConfigs = declare(Spec{Access: Filtered}, func(c call, q config.Browsing) (browse.Page[config.Found], error) {
	c.noteSearch(q.Namespace, q.Content)
	return c.Configs.Browse(c, q, config.ReadableBy(c.who))
})

// CompareConfigs finds the configs whose content differs between two namespaces, of those
// that the caller may read in both: any other would pass for missing on one side.
var CompareConfigs = declare(Spec{Access: Filtered}, func(c call, q config.Comparing) (config.Comparison, error) {
	rights, readable := auth.RightsOf(c.who), c.Configs.ReadableBy(c.who)
	if err := cmp.Or(rights.RequireSome(auth.Config, q.Left, auth.Read), rights.RequireSome(auth.Config, q.Right, auth.Read)); err != nil {
		return config.Comparison{}, err
	}
	return c.Configs.Compare(c, q, func(cfg *config.Config) bool {
		left, right := cfg.Key, cfg.Key
		left.Namespace, right.Namespace = q.Left, q.Right
		return config.ReadableBy(c.who)(cfg) && readable(left) && readable(right)
	}), nil
})

// ListReleases lists the releases whose manifest the caller may read.
var ListReleases = declare(Spec{Access: Filtered}, func(c call, _ None) ([]config.Release, error) {
	return c.Configs.Releases(c, config.ReadableBy(c.who))
})

// ListReleasesOf lists the readable manifests of the releases that a config belongs to.
var ListReleasesOf = onConfig(Spec{Access: Read}, func(c call, in ConfigName) ([]config.Key, error) {
	return c.Configs.ReleasesOf(c, in.ConfigKey(), config.ReadableBy(c.who))
})
