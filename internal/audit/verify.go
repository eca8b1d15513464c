package audit

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// ErrBroken means that records are not those that were written.
var ErrBroken = fault.Define(fault.Conflict, "audit-broken")

// maxLine bounds a line of an export.
const maxLine = 1 << 20

// A Link is a record's place in its chain.
type Link struct {
	Number uint64
	Hash   string
}

// A Head vouches for all records up to a link in each stream.
type Head map[Stream]Link

func (h Head) String() string {
	var parts []string
	for _, stream := range Streams {
		if link, has := h[stream]; has {
			parts = append(parts, fmt.Sprintf("%s:%d:%s", stream, link.Number, link.Hash))
		}
	}
	return strings.Join(parts, ",")
}

// ParseHead reads what String wrote. No text is no head.
func ParseHead(text string) (Head, error) {
	head, form := Head{}, regexp.MustCompile(`^([a-z]+):([1-9][0-9]{0,17}):([0-9a-f]{64})$`)
	if text == "" {
		return head, nil
	}
	for part := range strings.SplitSeq(strings.Trim(text, "\ufeff \t\r\n"), ",") {
		found := form.FindStringSubmatch(part)
		if found == nil || !slices.Contains(Streams, Stream(found[1])) {
			return nil, fault.New(fault.Invalid, "audit.bad-head", part)
		}
		number, _ := strconv.ParseUint(found[2], 10, 64) // It has too few digits to overflow.
		head[Stream(found[1])] = Link{number, found[3]}
	}
	return head, nil
}

// Verified describes records that were found unbroken.
type Verified struct {
	Records int    `json:"records"`
	Head    string `json:"head" doc:"Of the records that were verified."`
	// Anchored is false if nothing but the records themselves vouches for them.
	Anchored bool `json:"anchored" doc:"They lead to the head that was given."`
}

// A verifier takes the records of each stream in their order.
type verifier struct {
	// heads must all be met.
	heads []Head
	// partial lets a stream begin anywhere.
	partial bool
	records int
	last    Head
	// missing is the highest number that was left out, and cut the highest whose removal is on record.
	missing, cut map[Stream]uint64
}

func newVerifier(partial bool, heads ...Head) *verifier {
	return &verifier{heads: heads, partial: partial, last: Head{}, missing: map[Stream]uint64{}, cut: map[Stream]uint64{}}
}

func (v *verifier) add(r *Record) error {
	prev, err := hex.DecodeString(r.Prev)
	sum := sha256.Sum256(r.encode(prev))
	if err != nil || len(prev) != sha256.Size || hex.EncodeToString(sum[:]) != r.Hash || !slices.Contains(Streams, r.Stream) || hasUnhashed(r.Args) {
		return ErrBroken.With("audit.altered", r.Stream, r.Number)
	}
	if r.Code != "" && r.Text != "" && r.Text != message.English(message.Coded{Code: r.Code, Args: r.Args}) {
		return ErrBroken.With("audit.reworded", r.Stream, r.Number)
	}
	last := v.last[r.Stream]
	switch {
	case r.Number <= last.Number:
		return ErrBroken.With("audit.out-of-order", r.Stream, r.Number)
	case r.Number == last.Number+1 && last.Number > 0 && r.Prev != last.Hash:
		return ErrBroken.With("audit.unchained", r.Stream, last.Number, r.Number)
	case r.Number > last.Number+1 && (last.Number > 0 || !v.partial):
		v.missing[r.Stream] = r.Number - 1
	}
	for _, head := range v.heads {
		switch link := head[r.Stream]; {
		case link.Number == r.Number && link.Hash != r.Hash, link.Number > 0 && link.Number == r.Number-1 && link.Hash != r.Prev:
			return ErrBroken.With("audit.other-head", r.Stream, link.Number)
		case link.Number > last.Number && link.Number < r.Number-1:
			return ErrBroken.With("audit.head-gone", r.Stream, link.Number)
		}
	}
	if r.Kind == Upkeep && (r.Cause == causeExpired || r.Cause == causeDisplaced) && len(r.Args) == 2 {
		v.cut[r.Stream], _ = strconv.ParseUint(r.Args[1].Text, 10, 64) // What is no number excuses nothing.
	}
	v.last[r.Stream] = Link{r.Number, r.Hash}
	v.records++
	return nil
}

func hasUnhashed(args []message.Coded) bool {
	return slices.ContainsFunc(args, func(arg message.Coded) bool { return arg.Text != arg.OwnText() || hasUnhashed(arg.Args) })
}

func (v *verifier) finish() (Verified, error) {
	anchored := false
	for _, stream := range Streams {
		anchored = anchored || v.heads[0][stream].Number > 0 && v.last[stream].Number > 0
		if v.missing[stream] > v.cut[stream] {
			return Verified{}, ErrBroken.With("audit.missing", stream, v.missing[stream])
		}
		for _, head := range v.heads {
			last := v.last[stream].Number
			if head[stream].Number > last && (last > 0 || !v.partial) {
				return Verified{}, ErrBroken.With("audit.cut-short", stream, head[stream].Number)
			}
		}
	}
	if v.records == 0 {
		return Verified{}, ErrBroken.With("audit.empty")
	}
	if len(v.heads[0]) > 0 && !anchored {
		return Verified{}, ErrBroken.With("audit.head-elsewhere")
	}
	return Verified{Records: v.records, Head: v.last.String(), Anchored: anchored}, nil
}

// Verify checks this node's copy of the log, and that it continues a head, which may be empty.
func (l *Log) Verify(ctx context.Context, head Head) (Verified, error) {
	status, err := l.Status()
	if err != nil {
		return Verified{}, err
	}
	own, err := ParseHead(status.Head)
	if err != nil {
		return Verified{}, err
	}
	v := newVerifier(false, head, own)
	for r, err := range l.All(ctx, Filter{}) {
		if err == nil {
			err = v.add(&r)
		}
		if err != nil {
			return Verified{}, err
		}
	}
	return v.finish()
}

// Export writes the records that match as JSON lines, oldest first.
func (l *Log) Export(ctx context.Context, filter Filter, to io.Writer) error {
	buffered := bufio.NewWriter(to)
	lines := json.NewEncoder(buffered)
	for r, err := range l.All(ctx, filter) {
		if err == nil {
			err = lines.Encode(r)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// VerifyExport is Verify for what Export wrote. With partial, streams and the beginnings of streams may be absent.
func VerifyExport(export io.Reader, head Head, partial bool) (Verified, error) {
	v := newVerifier(partial, head)
	lines := bufio.NewScanner(transform.NewReader(export, unicode.BOMOverride(transform.Nop))) // PowerShell redirects as UTF-16.
	lines.Buffer(nil, maxLine)
	n := 1
	for ; lines.Scan(); n++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var r Record
		// A field that is unknown or given twice would be read by others, and hashed by nobody.
		if err := jsonv2.Unmarshal(line, &r, jsonv2.RejectUnknownMembers(true)); err != nil {
			return Verified{}, ErrBroken.With("audit.bad-line", n, err)
		}
		if err := v.add(&r); err != nil {
			return Verified{}, ErrBroken.With("audit.on-line", n, fault.From(err))
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Verified{}, ErrBroken.With("audit.bad-line", n, err)
	} else if err != nil {
		return Verified{}, err
	}
	return v.finish()
}
