package ops

import (
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// DeletedListing asks for a page of deleted configs.
type DeletedListing struct {
	ConfigSelection
	Offset int `query:"offset"`
	Limit  int `query:"limit" doc:"All if 0."`
}

// DeletedList is a page of deleted configs, and the number on all pages.
type DeletedList struct {
	Total   int              `json:"total"`
	Configs []config.Version `json:"configs" doc:"The version that deleted each, the latest first."`
}

// ListDeletedConfigs lists the deleted configs that the caller may read.
var ListDeletedConfigs = declare(Spec{
	Access: Filtered, Route: "GET /configs/deleted", ID: "list-deleted-configs", Summary: "List deleted configs",
	Description: "`restore-config` without a version brings one back.",
}, func(c call, in DeletedListing) (DeletedList, error) {
	page, err := c.Configs.ListDeleted(c, config.Query{Filter: in.filter(), Offset: in.Offset, Limit: in.Limit}, config.ReadableBy(c.who))
	return DeletedList{Total: page.Total, Configs: append([]config.Version{}, page.Items...)}, err
})

// BrowseDeletedConfigs is BrowseConfigs for the deleted ones.
var BrowseDeletedConfigs = declare(Spec{Access: Filtered}, func(c call, q config.Browsing) (browse.Page[config.Version], error) {
	return c.Configs.BrowseDeleted(c, q, config.ReadableBy(c.who))
})
