package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type auditCmd struct {
	List   auditListCmd   `cmd:"" default:"withargs" help:"Search the audit log, or with --json export it. This is the default."`
	Status auditStatusCmd `cmd:"" help:"Show how much each stream holds, and since when."`
	Head   auditHeadCmd   `cmd:"" help:"Print the line that vouches for the log so far, to be kept elsewhere."`
	Verify auditVerifyCmd `cmd:"" help:"Check that the stored log, or an export, was not tampered with."`
}

type auditListCmd struct {
	ops.AuditExport
	Limit int `env:"-" help:"Show only so many of the newest records. Unless given, 100, and with --json all."`
	remote
}

func (c *auditListCmd) Run(ctx context.Context, t *terminal) error {
	if c.JSON && c.Limit == 0 {
		return c.export(ctx, t)
	}
	page, err := do(ctx, &c.remote, ops.SearchAudit, ops.AuditQuery{AuditFilter: c.AuditFilter, Limit: c.Limit})
	if page.OutOfTouch {
		t.warnf("%v", message.New("audit.out-of-touch"))
	}
	for _, r := range slices.Backward(page.Records) {
		if c.JSON {
			t.json(r)
		} else {
			printRecord(t, r)
		}
	}
	if page.Next != "" {
		t.warnf("there are older records; raise --limit, or use --json for all")
	}
	return err
}

func (c *auditListCmd) export(ctx context.Context, t *terminal) error {
	body, err := open(ctx, &c.remote, ops.ExportAudit, c.AuditExport)
	if err != nil {
		return err
	}
	defer body.Close()
	buffered := bufio.NewWriter(t.out)
	lines, out := json.NewDecoder(body), &terminal{out: buffered}
	for out.failed == nil {
		var line json.RawMessage // A later version's fields are part of its hashes.
		if err := lines.Decode(&line); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return errors.Join(fmt.Errorf("the export is incomplete: %w", err), buffered.Flush())
		}
		out.json(line)
	}
	return cmp.Or(out.failed, buffered.Flush())
}

func printRecord(t *terminal, r audit.Record) {
	var words phrases
	words.add("%s", qualified(r.Namespace, r.Group, cmp.Or(r.Service, r.DataID)))
	words.add("%s", r.Instance)
	words.add("[%s]", r.Cause)
	words.add("%s", r.Text)
	words.add("from=%s", r.Address)
	words.add("app=%s", r.App)
	t.printf("%s  %-12s %-17s %s", r.Time.Local().Format(time.DateTime), cmp.Or(r.User, "-"), r.Kind, strings.Join(words, " "))
}

type auditStatusCmd struct{ remote }

func (c *auditStatusCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.AuditStatus, ops.None{}, func(status audit.Status) {
		size := func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
		t.printf("kept for %sd, within %s", humanize.Ftoa(status.Keep.Hours()/24), size(status.Size))
		var rows [][]any
		for _, s := range status.Streams {
			rows = append(rows, []any{s.Stream, s.Records, s.Oldest, s.Removed, size(s.Bytes), size(s.Limit)})
		}
		t.section("STREAM\tRECORDS\tOLDEST\tREMOVED\tSIZE\tLIMIT", rows)
		if status.Waiting > 0 {
			t.warnf("records that this node has not been able to write yet: %d", status.Waiting)
		}
	})
}

type auditHeadCmd struct{ remote }

func (c *auditHeadCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.AuditStatus, ops.None{}, func(status audit.Status) { t.printf("%s", status.Head) })
}

type auditVerifyCmd struct {
	File string `arg:"" optional:"" help:"An export, or - for standard input. It is checked here, without a server. Unless given, the server checks its own copy."`
	ops.AuditCheck
	Partial bool `env:"-" help:"Accept an export that was made with --since or --stream."`
	remote
}

func (c *auditVerifyCmd) Run(ctx context.Context, t *terminal) error {
	verified, err := c.verify(ctx, t)
	switch {
	case err != nil:
	case c.JSON:
		t.json(verified)
	case verified.Anchored:
		t.printf("%v", message.New("audit.anchored", verified.Records))
	default:
		t.printf("%v", message.New("audit.unbroken", verified.Records))
	}
	return err
}

func (c *auditVerifyCmd) verify(ctx context.Context, t *terminal) (audit.Verified, error) {
	if c.File == "" {
		return do(ctx, &c.remote, ops.VerifyAudit, c.AuditCheck)
	}
	head, err := audit.ParseHead(c.Head)
	if err != nil {
		return audit.Verified{}, err
	}
	export, err := t.open(c.File)
	if err != nil {
		return audit.Verified{}, err
	}
	defer export.Close()
	return audit.VerifyExport(export, head, c.Partial)
}
