package timeline_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestWebhookOutlastsAReceiverThatIsDown(t *testing.T) {
	up, refused, deliveries := make(chan struct{}), make(chan struct{}, 100), make(chan timeline.Delivery, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-up:
		default:
			refused <- struct{}{}
			panic(http.ErrAbortHandler)
		}
		var delivery timeline.Delivery
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&delivery))
		deliveries <- delivery
	}))
	t.Cleanup(receiver.Close)
	o := options(t)
	o.Budget = smallBudget
	store := open(t, o)
	webhook, err := timeline.NewWebhook(store, receiver.URL, "secret", o.Log, prometheus.NewRegistry())
	require.NoError(t, err)
	run(t, webhook.Run)

	store.Record(registered(0))
	<-refused
	for i := 1; i < 1000; i++ {
		store.Record(registered(i))
	}
	close(up)
	delivery := <-deliveries
	require.Equal(t, contents(t, store), details(delivery.Events))
	require.EqualValues(t, 1000-len(delivery.Events), delivery.Dropped)

	store.Record(registered(1000))
	delivery = <-deliveries
	require.Equal(t, []string{"1000"}, details(delivery.Events))
	require.Zero(t, delivery.Dropped)
}

func TestWebhookGetsWhatAnEarlierRunCouldNotSend(t *testing.T) {
	var up atomic.Bool
	deliveries := make(chan timeline.Delivery, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var delivery timeline.Delivery
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&delivery))
		deliveries <- delivery
	}))
	t.Cleanup(receiver.Close)
	o := options(t)
	o.Budget = smallBudget
	const events = 1000
	// runWith starts a node, records some events, and stops it once the webhook has had its try.
	runWith := func(from, to int) *timeline.Store {
		store := open(t, o)
		webhook, err := timeline.NewWebhook(store, receiver.URL, "", o.Log, prometheus.NewRegistry())
		require.NoError(t, err)
		for i := from; i < to; i++ {
			store.Record(registered(i))
		}
		store.Flush()
		stop := run(t, webhook.Run)
		if up.Load() {
			require.Eventually(t, func() bool { return len(deliveries) > 0 }, time.Minute, time.Millisecond)
		}
		stop()
		return store
	}
	runWith(0, events-20)
	runWith(events-20, events-10)
	up.Store(true)
	store := runWith(events-10, events)
	delivery := <-deliveries
	require.Equal(t, contents(t, store), details(delivery.Events))
	require.EqualValues(t, events-len(delivery.Events), delivery.Dropped)
}

func TestWebhookNeedsAnHTTPURL(t *testing.T) {
	o := options(t)
	_, err := timeline.NewWebhook(open(t, o), "hooks.example/secret", "", o.Log, prometheus.NewRegistry())
	require.EqualError(t, err, "the timeline webhook must be an http:// or https:// URL")
}

func TestWebhookRefusesThePositionOfANewerFormat(t *testing.T) {
	o := options(t)
	startAt := func(position string) error {
		require.NoError(t, os.WriteFile(o.Path+".sent", []byte(position), 0o600))
		_, err := timeline.NewWebhook(open(t, o), "http://127.0.0.1:1", "", o.Log, prometheus.NewRegistry())
		return err
	}
	require.NoError(t, startAt(`{"format":1,"sent":7}`))
	require.ErrorContains(t, startAt(`{"format":3,"sent":7}`), "timeline.sent has format 3")
	require.ErrorContains(t, startAt(`{"format":3,"sent":"in another form"}`), "run a newer version")
}
