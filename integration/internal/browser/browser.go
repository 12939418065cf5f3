// Package browser drives a page in headless Chromium, with chromedp. The browser can reach nothing but 127.0.0.1.
package browser

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// lifetime bounds a browser's whole run, so that one that hangs fails its test.
const lifetime = 5 * time.Minute

// A Page is one tab. Its methods fail the test themselves.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu               sync.Mutex
	requests, faults []string
}

// Open starts a browser that ends with the test, and loads a page.
//
// chromedp talks to it over a pipe, turns its sandbox off only for root, and on Linux has the
// kernel kill it if the test process dies.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	t.Cleanup(cancel)
	p := &Page{t: t}
	p.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(p.onEvent), chromedp.WithAllocatorOptions(
		chromedp.ExecPath("chromium"),
		chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
	))
	t.Cleanup(cancel)
	rig.Must(t, chromedp.Do(p.ctx, chromedp.EmulateViewport(1400, 1100), chromedp.Navigate(url)))
	return p
}

func (p *Page) onEvent(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		p.requests = append(p.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			p.faults = append(p.faults, e.Entry.Text)
		}
	}
}

// Requests returns the URLs that the page has asked for.
func (p *Page) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Faults returns the page's uncaught exceptions and breaches of its security policy.
func (p *Page) Faults() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.faults)
}

// Eval returns the value of a JavaScript expression, as text.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	rig.Must(p.t, err)
	return text
}

// Text returns what the elements that match a selector show.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return p.Eval(fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`, selector))
}

// Type replaces the text of an input.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`(e => { e.focus(); e.select() })(document.querySelector(%q))`, selector))
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	rig.Must(p.t, err)
}

// Click clicks an element.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`document.querySelector(%q).click()`, selector))
}

// Resize sets the size of the window, in pixels.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	rig.Must(p.t, chromedp.Do(p.ctx, chromedp.EmulateViewport(width, height)))
}

// Screenshot returns the page as a PNG.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	rig.Must(p.t, err)
	return png
}
