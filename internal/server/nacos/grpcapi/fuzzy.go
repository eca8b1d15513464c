package grpcapi

import (
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const patternSeparator = ">>"

// watchNames returns the handler of fuzzy watches on services, or on configs.
func watchNames(area auth.Area) handler {
	return decoded(func(ctx context.Context, c call, req wire.FuzzyWatchRequest) (any, error) {
		session := c.conn.fuzzySession()
		if session == nil {
			return nil, protocolError{wire.CodeUnregistered, errEnded.Error()}
		}
		request := fuzzy.Request{Pattern: fuzzy.Pattern(splitKey(area, req.GroupKeyPattern, patternSeparator)), Starting: req.Initializing}
		switch req.WatchType {
		case "WATCH":
			request.Known = nacos.Each(req.ReceivedGroupKeys, func(text string) fuzzy.Key { return parseKey(area, text) })
		case "CANCEL_WATCH":
		default:
			return nil, fault.Errorf(fault.Invalid, "the watch type must be WATCH or CANCEL_WATCH")
		}
		_, err := ops.WatchNames.Do(ctx, c.ops, c.caller(), ops.NameWatch{Request: request, Session: session, Cancel: req.WatchType == "CANCEL_WATCH"})
		return wire.OK(), err
	})
}

// fuzzySession opens the session at first use, since few clients have any. It
// returns nil if the connection ended before that.
func (c *conn) fuzzySession() *fuzzy.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fuzzy == nil && c.state() == live {
		c.fuzzy = c.server.opts.Ops.OpenWatches(sink[fuzzy.Notice]{c, fuzzyType, fuzzyPush})
		c.cleanups = append(c.cleanups, c.fuzzy.Close)
	}
	return c.fuzzy
}

// splitKey reads a namespace, a group and a name. Missing parts are blank.
func splitKey(area auth.Area, text, separator string) fuzzy.Key {
	namespace, rest, _ := strings.Cut(text, separator)
	group, name, _ := strings.Cut(rest, separator)
	return fuzzy.Key{Area: area, Namespace: namespace, Group: group, Name: name}
}

var (
	escapeGroupKey   = strings.NewReplacer("+", "%2B", "%", "%25")
	unescapeGroupKey = strings.NewReplacer("%2B", "+", "%25", "%")
)

// parseKey reads a key as changeOf wrote it.
func parseKey(area auth.Area, text string) fuzzy.Key {
	if area == auth.Naming {
		return splitKey(area, text, nacos.GroupSeparator)
	}
	backward, plain := splitKey(area, text, "+"), unescapeGroupKey.Replace
	return fuzzy.Key{Area: area, Namespace: nacos.Namespace(plain(backward.Name)), Group: plain(backward.Group), Name: plain(backward.Namespace)}
}

// changeOf describes a change; verb is ADD or DELETE.
func changeOf(key fuzzy.Key, verb string) wire.FuzzyChange {
	if key.Area == auth.Naming {
		return wire.FuzzyChange{ServiceKey: strings.Join([]string{key.Namespace, key.Group, key.Name}, nacos.GroupSeparator), ChangedType: verb + "_SERVICE"}
	}
	parts := nacos.Each([]string{key.Name, key.Group, key.Namespace}, escapeGroupKey.Replace)
	return wire.FuzzyChange{GroupKey: strings.Join(parts, "+"), ChangedType: verb + "_CONFIG"}
}

func isChange(notice fuzzy.Notice) bool {
	return notice.Kind == fuzzy.Added || notice.Kind == fuzzy.Removed
}

func fuzzyType(notice fuzzy.Notice) string {
	syncType, changeType := wire.TypeNamingFuzzySync, wire.TypeNamingFuzzyChange
	if notice.Pattern.Area == auth.Config {
		syncType, changeType = wire.TypeConfigFuzzySync, wire.TypeConfigFuzzyChange
	}
	if isChange(notice) {
		return changeType
	}
	return syncType
}

func fuzzyPush(p *wire.Payload, notice fuzzy.Notice, id uint64) {
	build := syncRequest
	if isChange(notice) {
		build = changeRequest
	}
	p.Body = build(pushHead(id, string(notice.Pattern.Area)), notice)
}

func syncRequest(push wire.Push, notice fuzzy.Notice) []byte {
	p := notice.Pattern
	request := wire.FuzzySyncRequest{
		Push: push, GroupKeyPattern: strings.Join([]string{p.Namespace, p.Group, p.Name}, patternSeparator),
		SyncType: map[fuzzy.Kind]string{
			fuzzy.Initial: "FUZZY_WATCH_INIT_NOTIFY", fuzzy.Missed: "FUZZY_WATCH_DIFF_SYNC_NOTIFY", fuzzy.Complete: "FINISH_FUZZY_WATCH_INIT_NOTIFY",
		}[notice.Kind],
		CurrentBatch: notice.Batch, TotalBatch: notice.Batches,
	}
	for _, key := range notice.Keys {
		request.Contexts = append(request.Contexts, changeOf(key, "ADD"))
	}
	for _, key := range notice.Gone {
		request.Contexts = append(request.Contexts, changeOf(key, "DELETE"))
	}
	if notice.Kind == fuzzy.Complete && p.Area == auth.Naming { // For configs Nacos leaves these out.
		request.Contexts, request.CurrentBatch, request.TotalBatch = []wire.FuzzyChange{}, 1, 1
	}
	return wire.MustMarshal(request)
}

func changeRequest(push wire.Push, notice fuzzy.Notice) []byte {
	verb := "ADD"
	if notice.Kind == fuzzy.Removed {
		verb = "DELETE"
	}
	change := changeOf(notice.Keys[0], verb)
	if notice.Pattern.Area == auth.Naming {
		return wire.MustMarshal(wire.FuzzyChangeRequest{Push: push, FuzzyChange: change, SyncType: "FUZZY_WATCH_RESOURCE_CHANGED"})
	}
	change.ChangeType, change.ChangedType = change.ChangedType, ""
	if notice.Kind == fuzzy.Added {
		change.ChangeType = "CONFIG_CHANGED"
	}
	return wire.MustMarshal(wire.FuzzyChangeRequest{Push: push, FuzzyChange: change})
}
