package timeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
)

// Since format 2 each line of the file ends in a field with the CRC-32 of all before that field.
const (
	crcField  = `,"crc":"`
	crcLength = len(crcField + `01234567"}` + "\n")
)

func appendCRC(line []byte) []byte {
	return fmt.Appendf(line, "%s%08x\"}\n", crcField, crc32.ChecksumIEEE(line))
}

// writeLine takes a value that is a JSON object.
func writeLine(w io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(appendCRC(line[:len(line)-1]))
	}
	return err
}

// checkLine reports whether a line has a checksum, and whether that matches.
func checkLine(line []byte) (has, matches bool) {
	end := len(line) - crcLength
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(crcField)) {
		return false, false
	}
	return true, bytes.Equal(line, appendCRC(line[:end:end]))
}
