package web

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tranche/tranche/internal/dev/testenv"
)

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

func (b *tab) eval(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	b.check(nil, err)
	return result
}

// until waits, across loads of pages, for a script to give true.
func (b *tab) until(script string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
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
	b.eval("window.isOld = true")
	b.press(name, kb.Enter)
	b.until("!window.isOld")
	b.sees(text)
}
