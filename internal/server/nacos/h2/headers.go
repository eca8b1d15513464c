package h2

import (
	"bytes"

	"golang.org/x/net/http2/hpack"
)

// Answers make no use of the client's header table. So a connection needs no
// encoder, and the blocks that nearly every call has are encoded once.
var (
	usualHeaders = encodeFields(":status", "200", "content-type", contentType)
	okTrailers   = encodeFields("grpc-status", "0")
)

// emptyTable sets the size of the header table to 0 (RFC 7541, section 6.3). It
// opens a connection's first block, after which no limit of the client's is too low.
const emptyTable = 0x20

// encodeFields encodes names and values in turn, each so that no table keeps it.
func encodeFields(pairs ...string) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		_ = encoder.WriteField(hpack.HeaderField{Name: pairs[0], Value: pairs[1], Sensitive: true}) // A bytes.Buffer takes all.
	}
	return block.Bytes()
}
