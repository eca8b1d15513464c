package api

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

type recorderWithDeadline struct{ *httptest.ResponseRecorder }

func (recorderWithDeadline) SetWriteDeadline(time.Time) error { return nil }

func TestAQuietStreamIsKeptAliveAndTextCannotFakeAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := recorderWithDeadline{httptest.NewRecorder()}
		streamEvents(t.Context(), w, func(send func(string, any) error) error {
			time.Sleep(45 * time.Second)
			return send("event", "a\n\ndata: b")
		})
		require.Equal(t, ":\n\n:\n\nevent: event\n"+`data: "a\n\ndata: b"`+"\n\n", w.Body.String())
	})
}
