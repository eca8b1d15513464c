package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

const (
	checkTimeout = 5 * time.Second
	checkBytes   = 1 << 20
)

// check gets a URL, and fails unless the status is 2xx. An answer of
// Prometheus's query API is read as an alert is: it fails if it has any sample.
// The error shows neither the URL's secrets nor the body.
func check(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fault.New(fault.Invalid, "rollout.check-url")
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// A bare transport follows no redirect and uses no proxy.
	response, err := (&http.Transport{DialContext: dial.Context, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return noAnswer(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fault.New(fault.Unavailable, "rollout.check-status", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, checkBytes+1))
	if err != nil {
		return noAnswer(err)
	}
	if len(body) > checkBytes {
		return fault.New(fault.TooLarge, "rollout.check-long", checkBytes)
	}
	var query struct {
		Data struct {
			ResultType string            `json:"resultType"`
			Result     []json.RawMessage `json:"result"`
		} `json:"data"`
	}
	if json.Unmarshal(body, &query) == nil && query.Data.ResultType != "" && len(query.Data.Result) > 0 {
		return fault.New(fault.Unavailable, "rollout.check-samples")
	}
	return nil
}

// noAnswer hides the error's text, which may quote what the other side sent.
func noAnswer(err error) error {
	if errors.Is(err, dial.ErrForbidden) {
		return dial.ErrForbidden
	}
	return fault.New(fault.Unavailable, "rollout.check-no-answer")
}
