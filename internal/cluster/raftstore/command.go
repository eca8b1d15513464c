package raftstore

import (
	"encoding/binary"
	"errors"
	"time"
)

// command is what a log entry holds. One without a kind opens a term, or is an intent.
type command struct {
	// term is the only term in which the command takes effect. Once a node has
	// applied an entry of a later term, it knows that a command it has not seen
	// is lost, and can propose it again with no risk of a double.
	term    uint64
	id      proposalID
	time    time.Time
	kind    string
	payload []byte
}

// proposalID lets the proposing node recognise its command in the log.
type proposalID struct{ run, seq uint64 }

// commandHeader is the format byte, four numbers and the length of the kind.
const commandHeader = 1 + 4*8 + 2

var errShortCommand = errors.New("the log entry is cut short")

func (c command) encode() []byte {
	raw := append(make([]byte, 0, commandHeader+len(c.kind)+len(c.payload)), Format)
	for _, n := range [...]uint64{c.term, c.id.run, c.id.seq, uint64(c.time.UnixNano())} {
		raw = binary.BigEndian.AppendUint64(raw, n)
	}
	raw = binary.BigEndian.AppendUint16(raw, uint16(len(c.kind)))
	return append(append(raw, c.kind...), c.payload...)
}

func decodeCommand(raw []byte) (command, error) {
	if len(raw) < commandHeader {
		return command{}, errShortCommand
	}
	if err := checkVersion(uint64(raw[0]), Format); err != nil {
		return command{}, err
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(raw[1+8*i:]) }
	end := commandHeader + int(binary.BigEndian.Uint16(raw[commandHeader-2:]))
	if len(raw) < end {
		return command{}, errShortCommand
	}
	return command{
		term:    number(0),
		id:      proposalID{run: number(1), seq: number(2)},
		time:    time.Unix(0, int64(number(3))),
		kind:    string(raw[commandHeader:end]),
		payload: raw[end:],
	}, nil
}
