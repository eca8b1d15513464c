package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

const (
	webhookTimeout = 10 * time.Second
	longestBackoff = 30 * time.Second
	// stopTimeout is what a stopping node spends on events not yet sent.
	stopTimeout = time.Second
)

// Delivery is the body of one call of the webhook.
type Delivery struct {
	Events []Event `json:"events"`
	// Dropped counts the events that left the store before they could be sent.
	Dropped uint64 `json:"dropped,omitempty"`
}

// Webhook posts this node's events to a URL, in order and at least once, also
// across a restart. Its queue is the store itself, so a receiver that is down
// costs no memory.
type Webhook struct {
	store      *Store
	url, token string
	client     *http.Client
	log        *slog.Logger
	events     *prometheus.CounterVec
	failures   prometheus.Counter
	cursor     cursor
	savedAt    time.Time
}

// NewWebhook returns a Webhook that sends token, if any, as a bearer token.
func NewWebhook(store *Store, target, token string, log *slog.Logger, metrics prometheus.Registerer) (*Webhook, error) {
	// The URL may hold a secret, so no message repeats it.
	if u, err := url.Parse(target); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the timeline webhook must be an http:// or https:// URL")
	}
	position, err := loadCursor(store, log)
	if err != nil {
		return nil, err
	}
	return &Webhook{
		store: store, url: target, token: token, log: log, cursor: position,
		client: &http.Client{
			Timeout:       webhookTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		events:   metric.CounterVec(metrics, "rollcall_timeline_webhook_events_total", "Events delivered to the webhook, or dropped.", "outcome"),
		failures: metric.Counter(metrics, "rollcall_timeline_webhook_failures_total", "Calls of the webhook that failed."),
	}, nil
}

// Run delivers events until ctx ends.
func (w *Webhook) Run(ctx context.Context) {
	defer w.client.CloseIdleConnections()
	w.save()
	defer w.save()
	var backoff time.Duration
	for clock.Sleep(ctx, backoff) {
		err := w.deliver(ctx, w.store.await(ctx, w.cursor.Sent))
		if err == nil || ctx.Err() != nil {
			backoff = 0
			continue
		}
		w.failures.Inc()
		if backoff == 0 {
			w.log.Warn("the timeline webhook fails and will be tried again", "error", err)
		}
		backoff = min(max(2*backoff, flushPeriod), longestBackoff)
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	for rest := w.store.after(w.cursor.Sent); len(rest) > 0; rest = w.store.after(w.cursor.Sent) {
		if err := w.deliver(stopping, rest); err != nil {
			w.log.Warn("the timeline webhook gets the last events after the next start", "events", len(rest), "error", err)
			return
		}
	}
}

func (w *Webhook) deliver(ctx context.Context, entries []*entry) error {
	if len(entries) == 0 {
		return nil
	}
	entries = entries[:min(len(entries), chunk)]
	next, dropped := w.cursor.past(entries, w.store.opened)
	delivery := Delivery{Events: []Event{}, Dropped: dropped}
	for _, e := range entries {
		if !e.Copy {
			delivery.Events = append(delivery.Events, e.Event)
		}
	}
	if len(delivery.Events) > 0 || delivery.Dropped > 0 {
		if err := w.post(ctx, delivery); err != nil {
			return err
		}
	}
	w.cursor = next
	if time.Since(w.savedAt) > flushPeriod {
		w.save()
	}
	w.events.WithLabelValues("delivered").Add(float64(len(delivery.Events)))
	w.events.WithLabelValues("dropped").Add(float64(delivery.Dropped))
	return nil
}

func (w *Webhook) save() {
	w.savedAt = time.Now()
	text, _ := json.Marshal(w.cursor) // Numbers always encode.
	if err := maybe.WriteFile(cursorPath(w.store), text, 0o600); err != nil {
		w.log.Debug("the webhook's position is not saved, so a restart may repeat events", "error", err)
	}
}

func (w *Webhook) post(ctx context.Context, delivery Delivery) error {
	body, err := json.Marshal(delivery)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if w.token != "" {
		request.Header.Set("Authorization", "Bearer "+w.token)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // Without the URL.
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}

// A cursor is how far the webhook has got. It is kept beside the store's file.
type cursor struct {
	header
	// Sent is the number of the last entry that needs no sending.
	Sent uint64 `json:"sent"`
	// Missing counts the numbers up to Sent that had no entry and are not yet
	// reported, less those that restarts have skipped.
	Missing int64 `json:"missing,omitempty"`
}

func cursorPath(s *Store) string { return s.file.path + ".sent" }

// loadCursor resumes where the last run stopped. A new webhook starts with this
// run's events, and one whose cursor is damaged with the oldest.
func loadCursor(s *Store, log *slog.Logger) (cursor, error) {
	c := cursor{header: header{Format: formatVersion}, Sent: s.opened}
	text, err := os.ReadFile(cursorPath(s))
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	var saved cursor
	err = errors.Join(err, json.Unmarshal(text, &saved))
	if saved.Format > formatVersion {
		return c, saved.tooNew(cursorPath(s))
	}
	if err != nil || saved.Sent > s.opened {
		log.Warn("the webhook's position is damaged, so it is sent the whole timeline", "file", cursorPath(s), "error", err)
		saved = cursor{Sent: s.loaded}
		if entries, _ := s.snapshot(); len(entries) > 0 {
			saved.Sent = entries[0].Seq - 1
		}
		saved.Missing = -maxLoadedSeq // How many are missing is unknown.
	}
	c.Sent, c.Missing = saved.Sent, saved.Missing-int64(s.opened-max(s.loaded, saved.Sent))
	return c, nil
}

// past returns the cursor behind entries, and how many events were dropped. That
// is known only once it is past opened, and so past every skipped number.
func (c cursor) past(entries []*entry, opened uint64) (next cursor, dropped uint64) {
	last := entries[len(entries)-1].Seq
	c.Sent, c.Missing = last, c.Missing+int64(last-c.Sent)-int64(len(entries))
	if last > opened {
		dropped, c.Missing = uint64(max(0, c.Missing)), 0
	}
	return c, dropped
}
