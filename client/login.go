package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxAnswer bounds what is read of an HTTP answer.
const maxAnswer = 1 << 20

// login is the client's token, guarded by busy.
type login struct {
	busy         *semaphore.Weighted // It is held across calls, so waiting for it must end with a context.
	token        string
	got, renewAt time.Time
}

// withToken calls do with a token, and once more with a new one if the server
// refuses a token that it may have stopped accepting.
func (c *Client) withToken(ctx context.Context, to server, do func(token string) error) error {
	if c.opts.Username == "" {
		return do("")
	}
	token, err := c.token(ctx, to, "")
	if err != nil {
		return err
	}
	if err = do(token); !errors.Is(err, ErrRefused) {
		return err
	}
	if fresh, errLogin := c.token(ctx, to, token); errLogin == nil && fresh != token {
		return do(fresh)
	}
	return err
}

// token returns a token, logging in when four fifths of its life have passed, or
// if it is the refused one and not brand new.
func (c *Client) token(ctx context.Context, to server, refused string) (string, error) {
	l := &c.login
	if err := l.busy.Acquire(ctx, 1); err != nil {
		return "", unavailable(err)
	}
	defer l.busy.Release(1)
	if time.Now().Before(l.renewAt) && (l.token != refused || time.Since(l.got) < time.Second) {
		return l.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	form := url.Values{"username": {c.opts.Username}, "password": {c.opts.Password}}
	target := url.URL{Path: path.Join(c.opts.ContextPath, "v1/auth/users/login")}
	body, err := c.post(ctx, to, target, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
	if err != nil {
		return "", fmt.Errorf("log in: %w", err)
	}
	var answer wire.Login
	if err := json.Unmarshal(body, &answer); err != nil {
		return "", fmt.Errorf("decode the answer to a login: %w", err)
	}
	l.token, l.got = answer.Token, time.Now()
	l.renewAt = l.got.Add(time.Duration(answer.TTL) * time.Second * 4 / 5)
	return l.token, nil
}

// api posts to an operation of Rollcall's own API. It is no error if the server is
// Nacos, which has none of them, or if what it is about is gone.
func (c *Client) api(ctx context.Context, operation string, query url.Values, body string) error {
	conn, err := c.connection(ctx)
	if err != nil || !conn.rollcall {
		return err
	}
	return c.withToken(ctx, conn.server, func(token string) error {
		header := http.Header{"Content-Type": {"application/json"}}
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		_, err := c.post(ctx, conn.server, url.URL{Path: "/api/v1/" + operation, RawQuery: query.Encode()}, header, body)
		if failure, ok := errors.AsType[*ServerError](err); ok && failure.Code == http.StatusNotFound {
			return nil
		}
		return err
	})
}

// post is this package's own HTTP client, since the commands' clients link the server's types.
func (c *Client) post(ctx context.Context, to server, target url.URL, header http.Header, body string) ([]byte, error) {
	target.Scheme, target.Host = "http", to.http
	if c.opts.TLS != nil {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", agent)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unavailable(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, unavailable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, &ServerError{Code: response.StatusCode, Message: fmt.Sprintf("%.1000s", answer)}
	}
	return answer, nil
}
