//go:build outside && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// browser is a Chromium with a profile of its own, signed in to the console.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func (s *apiServer) browse(person *user) *browser {
	s.t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		s.t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	s.t.Cleanup(stop)
	b := &browser{s.t, ctx, s.url}
	browserCall(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(s.consoleLink(person)))
	b.sees("Sign out")
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func browserCall[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(script string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

func (b *browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(15 * time.Second); b.eval("!!("+condition+")") != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nthe page says:\n%s", condition, b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) settled() {
	b.t.Helper()
	b.until(`document.querySelector("#app[data-settled]:not([aria-busy=true])")`)
}

// sees waits until the page shows each text, and takes input.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("document.body.innerText.includes(" + strconv.Quote(text) + ")")
	}
	b.settled()
}

func (b *browser) open(path string, texts ...string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
	b.sees(texts...)
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.settled()
	for _, key := range keys { // chromedp.KeyEvent would type a key even if the page had cancelled it
		event := input.DispatchKeyEventParams{Type: "keyDown", Key: string(key), Text: string(key)}
		if key == '\r' {
			event.Key = "Enter"
		}
		browserCall(b, input.DispatchKeyEvent, event)
	}
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
	b.settled()
	var x, y float64
	_, _ = fmt.Sscan(b.eval(fmt.Sprintf(`(e => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect();
		return (r.x + r.width/2) + " " + (r.y + r.height/2) })(document.querySelector(%q))`, selector)), &x, &y)
	b.do(chromedp.MouseClickXY(x, y))
}

// deafen stops the page from hearing news, as a poor connection would.
func (b *browser) deafen() {
	b.eval(`(real => window.fetch = (path, options) => options.headers?.["Writ-Seen"] ? new Promise(() => {}) : real(path, options))(fetch)`)
	time.Sleep(200 * time.Millisecond) // for an answer that is on its way
}

// fits checks that the page is no wider than a phone or a desktop. It saves pictures in $WRIT_TEST_SCREENSHOTS.
func (b *browser) fits(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		browserCall(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		if got := b.eval("document.documentElement.scrollWidth"); got != fmt.Sprint(screen.width) {
			b.t.Errorf("%s is %s wide on a screen of %d", name, got, screen.width)
		}
		if dir := os.Getenv("WRIT_TEST_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, screen.width)), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
