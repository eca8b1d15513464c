package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// browserPatience is how long a person may take at the provider.
const browserPatience = 10 * time.Minute

// withProvider logs in at the server's OpenID provider. The browser comes back to the console, so the
// provider needs no second client or redirect URL. The code that the console passes on is useless without the secret.
func (c *loginCmd) withProvider(ctx context.Context, t *terminal) (auth.Session, error) {
	var request ops.CommandLogin
	var listener net.Listener
	if !c.NoBrowser {
		var err error
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return auth.Session{}, fmt.Errorf("%w (try --no-browser)", err)
		}
		defer listener.Close()
		request.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	begun, err := do(ctx, &c.remote, ops.BeginCommandLogin, request)
	if err != nil {
		return auth.Session{}, err
	}
	page, err := url.Parse(begun.URL)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" { // An opener would also run a file.
		return auth.Session{}, fmt.Errorf("the server names no web page to log in at, but %q", begun.URL)
	}
	t.warnf("log in with a browser at %s", page)
	var code string
	if c.NoBrowser {
		code, err = t.password(ctx, "Code that the console shows")
	} else {
		openBrowser(ctx, page.String())
		code, err = awaitCode(ctx, listener, begun.State)
	}
	if err != nil {
		return auth.Session{}, err
	}
	return do(ctx, &c.remote, ops.FinishOIDCLogin, ops.Body(ops.OIDCCode{Secret: begun.Secret, Code: strings.TrimSpace(code)}))
}

// openBrowser may fail, since the address was printed. The browser outlives the command.
func openBrowser(ctx context.Context, page string) {
	line := []string{"xdg-open", page}
	switch runtime.GOOS {
	case "darwin":
		line = []string{"open", page}
	case "windows":
		line = []string{"rundll32", "url.dll,FileProtocolHandler", page}
	}
	opener := exec.CommandContext(context.WithoutCancel(ctx), line[0], line[1:]...)
	go func() { _ = opener.Run() }()
}

// awaitCode serves the browser until it brings the answer to the login with that state.
func awaitCode(ctx context.Context, listener net.Listener, state string) (string, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		const goBack = "Go back to the terminal. You can close this page.\n请返回终端，此页面可以关闭。\n"
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(goBack)))
		_, _ = io.WriteString(w, goBack)
		_ = http.NewResponseController(w).Flush() // The server closes once the answer is taken.
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	select {
	case answer := <-answers:
		if !answer.Has("code") {
			return "", fmt.Errorf("the provider refused the login: %q", answer.Get("error"))
		}
		return answer.Get("code"), nil
	case <-time.After(browserPatience):
		return "", errors.New("no browser came back; if it runs on another machine, use --no-browser")
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
