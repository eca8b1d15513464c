// Package console drives the web console in headless Chromium, against a real
// node and the real Go SDK.
package console

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// chromium serves all tests, each in a profile of its own.
var chromium *rod.Browser

func TestMain(m *testing.M) {
	stop, err := startChromium()
	if err != nil {
		log.Fatalf("start Chromium (install it, or name it in CHROMIUM): %v", err)
	}
	defer stop()
	m.Run()
}

// startChromium prefers the build without a window system, which is far lighter.
func startChromium() (stop func(), err error) {
	shell, _ := exec.LookPath("chromium-headless-shell")
	installed, _ := launcher.LookPath()
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		return nil, err
	}
	flags := launcher.New().UserDataDir(profile).NoSandbox(os.Geteuid() == 0).Set("disable-gpu").Set("disable-quic").
		Set("disable-background-networking").Set("disable-component-update").Set("disable-sync").Set("no-proxy-server").
		Set("host-resolver-rules", "MAP * ~NOTFOUND , EXCLUDE 127.*").Set("ignore-certificate-errors")
	cmd, output := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), shell, installed), flags.FormatArgs()...), launcher.NewURLParser()
	cmd.Stderr, cmd.WaitDelay = output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		_ = os.RemoveAll(profile)
	}
	select {
	case address := <-output.URL:
		chromium = rod.New().NoDefaultDevice().ControlURL(launcher.MustResolveURL(address))
		return stop, chromium.Connect()
	case <-time.After(harness.StartPatience):
		return stop, output.Err()
	}
}

// A tab fails its test on any script error, breach of the policy or alert.
type tab struct {
	t    *testing.T
	page *rod.Page
	base string
}

func open(t *testing.T, n *harness.Node) *tab {
	t.Helper()
	profile, err := chromium.Incognito()
	require.NoError(t, err)
	page, err := profile.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	var mu sync.Mutex
	var faults []string
	note := func(fault string) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, fault)
	}
	go page.Context(t.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			note(e.ExceptionDetails.Text + " " + e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			// Chromium logs each refusal as an error of the network, and tests ask for some.
			if e.Entry.Level == proto.LogLogEntryLevelError && (e.Entry.Source != proto.LogLogEntrySourceNetwork || strings.Contains(e.Entry.URL, "/assets/")) {
				note(e.Entry.Text)
			}
		},
		func(e *proto.PageJavascriptDialogOpening) {
			if e.Type != proto.PageDialogTypeBeforeunload {
				note("a script opened a dialog: " + e.Message)
			}
			_ = proto.PageHandleJavaScriptDialog{Accept: true}.Call(page)
		},
	)()
	t.Cleanup(func() {
		assert.NoError(t, profile.Close())
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults, "errors in the browser")
	})
	b := &tab{t: t, page: page, base: n.URL() + "/nacos"}
	b.resize(1280, 800)
	require.NoError(t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(page))
	require.NoError(t, proto.EmulationSetUserAgentOverride{UserAgent: "Chromium", AcceptLanguage: "en"}.Call(page))
	return b
}

func openAs(t *testing.T, n *harness.Node, user string) *tab {
	t.Helper()
	b := open(t, n)
	b.visit("/")
	b.logIn(user)
	return b
}

func (b *tab) logIn(user string) {
	b.t.Helper()
	b.fill("form.login [name=username]", user)
	b.fill("form.login [name=password]", harness.AdminPassword)
	b.press(input.Enter)
	b.see(".who", user)
}

// expire ends the login as its time would.
func (b *tab) expire() {
	require.NoError(b.t, proto.NetworkDeleteCookies{Name: "rollcall_session", URL: b.base + "/"}.Call(b.page))
}

func (b *tab) resize(width, height int) {
	require.NoError(b.t, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

func (b *tab) visit(path string) {
	b.t.Helper()
	require.NoError(b.t, b.page.Timeout(harness.Patience).Navigate(b.base+path))
}

// eval returns the value of an expression once the page has loaded.
func (b *tab) eval(expression string, args ...any) (value string) {
	b.t.Helper()
	harness.Eventually(b.t, expression, func() (err error) { value, err = b.try(expression, args...); return err })
	return value
}

func (b *tab) try(expression string, args ...any) (string, error) {
	result, err := b.page.Timeout(harness.Patience).Eval(
		`(...args) => { if (document.readyState !== 'complete') throw 'loading'; return String(`+expression+`) }`, args...)
	if err != nil {
		return "", err
	}
	return result.Value.Str(), nil
}

// see waits until an element that is shown has a text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	harness.Eventually(b.t, selector+" to show "+text, func() error {
		shown, err := b.try(`[...document.querySelectorAll(args[0])].filter(e => e.checkVisibility()).map(e => e.value || e.innerText).join('\n')`, selector)
		if err == nil && (shown == "" || !strings.Contains(shown, text)) {
			page, _ := b.try(`location + '\n' + document.body.innerText`)
			err = fmt.Errorf("it shows %q, on %s", shown, page)
		}
		return err
	})
}

// click activates an element by keyboard, which also shows that it can be.
func (b *tab) click(selector string) {
	b.t.Helper()
	key := input.Enter
	if b.focus(selector) == "INPUT" {
		key = input.Space
	}
	b.press(key)
}

// focus waits until an element can take the focus, gives it that and returns its
// tag. A page whose form is under way, or has succeeded, is about to be replaced.
func (b *tab) focus(selector string) string {
	b.t.Helper()
	return b.eval(`(e => {
		if (window.leaving || document.querySelector('form[aria-busy=true]')) throw 'not ready';
		document.addEventListener('done', () => window.leaving = true, {capture: true});
		e.focus();
		if (e !== document.activeElement) throw 'not ready';
		return e.tagName;
	})(document.querySelector(args[0]))`, selector)
}

// fill replaces the text of a field.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.eval(`document.activeElement.select()`)
	require.NoError(b.t, b.page.InsertText(text))
}

// retype replaces the first occurrence of a text in the editor.
func (b *tab) retype(old, text string) {
	b.t.Helper()
	b.focus(editor)
	b.eval(`(e => e.setSelectionRange(e.value.indexOf(args[0]), e.value.indexOf(args[0]) + args[0].length))(document.activeElement)`, old)
	require.NoError(b.t, b.page.InsertText(text))
}

func (b *tab) press(keys ...input.Key) {
	b.t.Helper()
	require.NoError(b.t, b.page.Keyboard.Type(keys...))
}
