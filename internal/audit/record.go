// Package audit keeps the record of who changed, read and logged in to what. It is part of the
// replicated state, in streams that each have a share of its size and a hash chain of their own.
//
// A change is appended by the command that makes it (chain.go). What changes nothing is
// noted in memory, and proposed a moment later (notes.go).
package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Stream is a part of the log. No flood in one can push records out of another.
type Stream string

// The streams.
const (
	Admin    Stream = "admin" // Changes of users, rights, namespaces and the cluster; backups.
	Configs  Stream = "configs"
	Services Stream = "services"
	Logins   Stream = "logins"
	Failures Stream = "failures"
	Exports  Stream = "exports"
	Reads    Stream = "reads"
)

// Streams lists them all. Nodes must agree on it, and on the shares.
var Streams = []Stream{Admin, Configs, Services, Logins, Failures, Exports, Reads}

// share is the stream's part of a size.
func (s Stream) share(size int64) int64 {
	switch s {
	case Configs:
		return size / 16 * 6
	case Reads:
		return size / 16 * 4
	case Admin:
		return size / 16 * 2
	default:
		return size / 16
	}
}

// The kinds of record that are no kind of event on the timeline.
const (
	Login       timeline.Kind = "login"
	LoginFailed timeline.Kind = "login-failed"
	Denied      timeline.Kind = "denied"
	Export      timeline.Kind = "export"
	Read        timeline.Kind = "config-read"
	Search      timeline.Kind = "config-search"
	Upkeep      timeline.Kind = "audit" // About the log itself.
)

// A Record is one entry of the log, and as JSON one line of an export.
type Record struct {
	Time  time.Time     `json:"time"`
	Kind  timeline.Kind `json:"kind"`
	Cause string        `json:"cause,omitempty"`
	User  string        `json:"user,omitempty"`
	// Address is where the call came from. Client and App are what the caller says of itself.
	Address string `json:"address,omitempty"`
	Client  string `json:"client,omitempty" doc:"The address that the caller declared, if that is another."`
	App     string `json:"app,omitempty"`

	Namespace string `json:"namespace,omitempty"`
	Group     string `json:"group,omitempty"`
	DataID    string `json:"dataId,omitempty"`
	Service   string `json:"service,omitempty"`
	Instance  string `json:"instance,omitempty"`
	// Detail is stored without its English, which nodes of two versions may word differently.
	message.Detail
	Node string `json:"node,omitempty" doc:"The node that took the call."`

	Stream Stream `json:"stream,omitempty"`
	Number uint64 `json:"number,omitempty" doc:"Counts the records of the stream from 1."`
	Prev   string `json:"prev,omitempty" doc:"The hash of the stream's record before."`
	Hash   string `json:"hash,omitempty"`
}

// recordOf takes the address from the event's client, unless that is only what the caller declared.
func recordOf(e *timeline.Event, remote string) Record {
	r := Record{
		Time: e.Time, Kind: e.Kind, Cause: e.Cause, User: e.Actor, Address: e.Client, Detail: e.Detail, Node: e.Node,
		Namespace: e.Namespace, Group: e.Group, DataID: e.DataID, Service: e.Service, Instance: e.Instance,
	}
	if remote != "" && remote != e.Client {
		r.Address, r.Client = remote, e.Client
	}
	return r
}

// A stored record is the format byte, the hash before it, its number and time, its texts and its
// detail. Its hash is the SHA-256 of all that. docs/audit.md describes it for other verifiers.
const (
	format     = 1
	headerSize = 1 + sha256.Size + 8 + 8
)

func (r *Record) texts() [13]*string {
	return [...]*string{
		(*string)(&r.Stream), (*string)(&r.Kind), &r.Cause, &r.User, &r.Address, &r.Client, &r.App,
		&r.Namespace, &r.Group, &r.DataID, &r.Service, &r.Instance, &r.Node,
	}
}

func (r *Record) encode(prev []byte) []byte {
	raw := make([]byte, 1+sha256.Size, 256)
	raw[0] = format
	copy(raw[1:], prev)
	raw = binary.BigEndian.AppendUint64(raw, r.Number)
	raw = binary.BigEndian.AppendUint64(raw, uint64(r.Time.UnixNano()))
	for _, text := range r.texts() {
		raw = appendText(raw, *text)
	}
	return appendMessage(raw, message.Coded(r.Detail))
}

// appendText mends invalid UTF-8, which would not come back from an export as it was hashed.
func appendText(raw []byte, text string) []byte {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return append(binary.AppendUvarint(raw, uint64(len(text))), text...)
}

func appendMessage(raw []byte, m message.Coded) []byte {
	raw = appendText(appendText(raw, m.Code), m.OwnText())
	raw = binary.AppendUvarint(raw, uint64(len(m.Args)))
	for _, arg := range m.Args {
		raw = appendMessage(raw, arg)
	}
	return raw
}

// timeOf is the zero time for what is no record.
func timeOf(raw []byte) time.Time {
	if len(raw) < headerSize {
		return time.Time{}
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(raw[headerSize-8:]))).UTC()
}

// decode reads all but the hashes and the English, which complete adds.
func decode(raw []byte) (r Record, ok bool) {
	if len(raw) < headerSize || raw[0] != format {
		return r, false
	}
	r.Number, r.Time = binary.BigEndian.Uint64(raw[headerSize-16:]), timeOf(raw)
	d := decoder{rest: string(raw[headerSize:])}
	for _, text := range r.texts() {
		*text = d.text()
	}
	r.Detail = message.Detail(d.message())
	return r, !d.failed
}

func (r *Record) complete(raw []byte) {
	sum := sha256.Sum256(raw)
	r.Prev, r.Hash = hex.EncodeToString(raw[1:1+sha256.Size]), hex.EncodeToString(sum[:])
	r.Text = message.English(r.Detail)
}

type decoder struct {
	rest   string
	failed bool
}

// count reads a number of things, each of which takes a byte at least.
func (d *decoder) count() int {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 || n > uint64(len(d.rest)-size) {
		d.rest, d.failed = "", true
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) text() (text string) {
	n := d.count()
	text, d.rest = d.rest[:n], d.rest[n:]
	return text
}

func (d *decoder) message() message.Coded {
	m := message.Coded{Code: d.text(), Text: d.text()}
	for n := d.count(); n > 0 && !d.failed; n-- {
		m.Args = append(m.Args, d.message())
	}
	return m
}
