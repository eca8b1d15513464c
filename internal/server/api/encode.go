package api

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
)

// sendAt is the number of bytes from which a list's beginning is sent ahead of the rest.
const sendAt = 32 << 10

// writeJSON is huma's encoding, but sends a list as it goes, so that one of the
// whole registry is never in memory as text.
func writeJSON(w io.Writer, v any) error {
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice || list.Len() == 0 || list.Type().Name() != "" || list.Type().Elem().Kind() == reflect.Uint8 {
		return huma.DefaultJSONFormat.Marshal(w, v)
	}
	var pacer timeslice.Pacer
	text := bytes.NewBufferString("[")
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	for i := range list.Len() {
		if text.Len() >= sendAt {
			if _, err := text.WriteTo(w); err != nil {
				return err
			}
			pacer.Spend(timeslice.Size)
		}
		if err := encoder.Encode(list.Index(i).Addr().Interface()); err != nil {
			return err
		}
		text.Bytes()[text.Len()-1] = ',' // In the place of Encode's newline.
	}
	text.Truncate(text.Len() - 1)
	text.WriteString("]\n")
	_, err := text.WriteTo(w)
	return err
}
