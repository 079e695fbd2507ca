package web

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tranche/tranche/internal/dev/testenv"
)

const patience = time.Minute

// tab is a page of a real Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		// Chromium's own services are not looked up at all.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	messages, listened := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(listened)
		for message, err := range messages {
			// A page with an error's status is logged too, and some tests ask for those.
			if err == nil && (message.Type == "error" || message.Type == chromedp.ConsoleException) && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the console says: %s (%s)", message.Text, message.URL)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-listened
	})
	return &tab{t, ctx}
}

func (b *tab) check(_ any, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(nil, chromedp.Do(b.ctx, steps...))
}

func (b *tab) evaluate(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
}

func (b *tab) eval(script string) string {
	b.Helper()
	result, err := b.evaluate(script)
	b.check(nil, err)
	return result
}

// leave runs a script that loads another page, which may be there before the script's result is.
func (b *tab) leave(script string) {
	b.Helper()
	if _, err := b.evaluate(script); err != nil && !strings.Contains(err.Error(), "navigated or closed") {
		b.Fatal(err)
	}
}

// until waits, across loads of pages, for a script to give true.
func (b *tab) until(script string) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+script+")")); holds {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\nat %s:\n%s", script, b.eval("location.href"), b.eval("document.body.innerText"))
		}
	}
}

func (b *tab) sees(text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// tabTo presses Tab until the focus is on a control whose name starts so. Every stop on the way must show the focus.
func (b *tab) tabTo(name string) {
	b.Helper()
	for range 120 {
		b.do(chromedp.KeyEvent(kb.Tab))
		focused := b.eval(`((e) => e === document.body ? "" : (getComputedStyle(e).outlineStyle === "none" ? "unmarked: " : "") +
			(e.ariaLabel ?? (e.labels?.[0] ?? e).textContent).trim())(document.activeElement)`)
		if strings.HasPrefix(focused, "unmarked: ") {
			b.Fatalf("the focus is %s", focused)
		}
		if strings.HasPrefix(focused, name) {
			return
		}
	}
	b.Fatalf("Tab never reaches %q on:\n%s", name, b.eval("document.body.innerText"))
}

// press types keys into the control with a name.
func (b *tab) press(name, keys string) {
	b.Helper()
	b.tabTo(name)
	b.do(chromedp.KeyEvent(keys))
}

// follow presses Enter on a link or a button, and waits for the next page to show a text.
func (b *tab) follow(name, text string) {
	b.Helper()
	b.leads(func() { b.press(name, kb.Enter) }, text)
}

func (b *tab) signIn(s *site) { b.open(s, "/signin?token="+testToken) }

func (b *tab) open(s *site, path string) {
	b.Helper()
	b.do(chromedp.Navigate(s.URL + path))
}

// visit starts a site, and a browser that is signed in to it.
func visit(t *testing.T, options Options) (*tab, *site) {
	t.Helper()
	t.Parallel()
	s := newSite(t, "", options)
	b := newTab(t)
	b.signIn(s)
	return b, s
}

// leads does something, and waits for the next page to show a text.
func (b *tab) leads(do func(), text string) {
	b.Helper()
	b.eval("window.isOld = true")
	do()
	b.until("!window.isOld")
	b.sees(text)
}

func (b *tab) scriptLeads(script, text string) {
	b.Helper()
	b.leads(func() { b.leave(script) }, text)
}

// keys types keys that lead to another page.
func (b *tab) keys(keys, text string) {
	b.Helper()
	b.leads(func() { b.do(chromedp.KeyEvent(keys)) }, text)
}

// click presses the first link or button whose text starts so, on a page with too many to tab through.
func (b *tab) click(name, text string) {
	b.Helper()
	b.scriptLeads(fmt.Sprintf(`[...document.querySelectorAll("main a, main button")].find((e) => e.textContent.trim().startsWith(%q)).click()`, name), text)
}

func (b *tab) reload(text string) {
	b.Helper()
	b.scriptLeads("location.reload()", text)
}

// paste puts a text into a field at once.
func (b *tab) paste(selector, text string) {
	b.Helper()
	quoted, _ := json.Marshal(text)
	b.eval(fmt.Sprintf(`((e) => (e.value = %s, e.dispatchEvent(new Event("input", {bubbles: true}))))(document.querySelector(%q))`, quoted, selector))
}

// texts lists those of the elements that match.
func (b *tab) texts(selector string) string {
	b.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.trim()).join("|")`, selector))
}
