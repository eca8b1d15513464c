package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type loginCmd struct {
	User      string `arg:"" optional:"" help:"User name (default: --username, else nacos)."`
	SSO       bool   `name:"sso" help:"Log in with a browser at the server's OpenID provider."`
	NoBrowser bool   `help:"With --sso: the browser is on another machine, so ask for the code that it shows."`
	remote
}

func (*loginCmd) Help() string {
	return "The password comes from ROLLCALL_PASSWORD, else from standard input. Only the token is stored."
}

func (c *loginCmd) withPassword(ctx context.Context, t *terminal) (auth.Session, error) {
	password, err := secret("ROLLCALL_PASSWORD")
	if err == nil && password == "" {
		password, err = t.password(ctx, "Password")
	}
	if err != nil {
		return auth.Session{}, err
	}
	login := ops.LoginRequest{Username: cmp.Or(c.User, c.Username, auth.FirstAdmin), Password: password}
	return do(ctx, &c.remote, ops.Login, ops.Body(login))
}

func (c *loginCmd) Run(ctx context.Context, t *terminal) error {
	logIn := c.withPassword
	if c.SSO || c.NoBrowser {
		logIn = c.withProvider
	}
	session, err := logIn(ctx, t)
	if err != nil {
		return err
	}
	if err := c.editLogins(func(tokens map[string]string, server string) { tokens[server] = session.Token }); err != nil {
		return err
	}
	if c.JSON {
		t.json(session)
	} else {
		t.printf("logged in as %s until %s", session.User.Name, time.Now().Add(time.Duration(session.TTLSeconds)*time.Second))
	}
	return nil
}

type logoutCmd struct{ remote }

func (c *logoutCmd) Run() error {
	return c.editLogins(func(tokens map[string]string, server string) { delete(tokens, server) })
}

func (r *remote) editLogins(edit func(tokens map[string]string, server string)) error {
	server, err := url.Parse(r.serverURL())
	if err != nil {
		return err
	}
	stored, err := readLogins()
	if err != nil {
		return err
	}
	edit(stored.Tokens, origin(server))
	return stored.write()
}

type resetPasswordCmd struct {
	User    string `arg:"" default:"nacos" help:"User name (default: ${default})."`
	DataDir string `default:"rollcall-data" type:"existingdir" placeholder:"DIR" help:"Data directory of any one node (default: ${default})."`
}

func (*resetPasswordCmd) Help() string {
	return "Run it as the user that the node runs as. The new password is ROLLCALL_ADMIN_PASSWORD, or else one that is generated and printed. " +
		"It applies when that node runs with a quorum, within a second if it is running now. A sealed directory needs ROLLCALL_DATA_KEY."
}

func (c *resetPasswordCmd) Run(t *terminal) error {
	if entries, err := os.ReadDir(c.DataDir); err != nil || len(entries) == 0 {
		return cmp.Or(err, fmt.Errorf("%s holds no node's data", c.DataDir))
	}
	chosen, err := secret("ROLLCALL_ADMIN_PASSWORD")
	if err != nil {
		return err
	}
	keys, err := keysOf(c.DataDir)
	if err != nil {
		return err
	}
	password := cmp.Or(chosen, rand.Text())
	if err := auth.RequestReset(c.DataDir, keys, c.User, password); err != nil {
		return err
	}
	if chosen == "" {
		t.printf("%s", password)
	}
	t.warnf("user %s has the new password once the node in %s runs with a quorum; its log will say so", c.User, c.DataDir)
	return nil
}

// password asks for one without echo, or reads the first line of a pipe.
func (t *terminal) password(ctx context.Context, prompt string) (string, error) {
	if fd, typed := terminalOf(t.in); typed {
		fmt.Fprint(t.err, prompt+": ")
		defer fmt.Fprintln(t.err)
		return readHidden(ctx, fd)
	}
	line, err := bufio.NewReader(io.LimitReader(t.in, auth.MaxJWT)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	line = strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff")
	if line == "" {
		return "", errors.New("there is no password on standard input")
	}
	return line, nil
}

// readHidden gives the terminal its echo back when it is interrupted.
func readHidden(ctx context.Context, fd int) (string, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return string(text), err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(fd, before))
	}
}

// newPassword has a person type it twice.
func (t *terminal) newPassword(ctx context.Context) (string, error) {
	password, err := t.password(ctx, "New password")
	if _, typed := terminalOf(t.in); err != nil || !typed {
		return password, err
	}
	again, err := t.password(ctx, "Again")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}
