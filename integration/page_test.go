//go:build browser

package integration

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mullion/mullion/integration/internal/browser"
	"github.com/mullion/mullion/internal/testutil/rig"
)

var screenshots = flag.String("screenshots", "", "a `directory` for pictures of the status page")

const pagePipeline = events + `
  time: {field: ts, out_of_order: 2s, idle_after: 24h}
steps:
  - filter: user != "a literal that may be a secret"
  - window:
      group_by: [user]
      sliding: {size: 30m, slide: 10s}
      select: {total: sum(n)}
  - top: {group_by: [window_end], order_by: [total desc], limit: 3}
sinks:
  - {topic: $NAME-totals, from: window-1}
  - {topic: $NAME-leaders}
` + namedByEnv

type statusPage struct {
	*browser.Page
	p *rig.Pipeline
}

func openPage(p *rig.Pipeline, in *rig.Instance) statusPage {
	in.AwaitStatus("/healthz", 200)
	origin := "http://" + in.Address + "/"
	page := statusPage{browser.Open(p.T, origin), p}
	p.T.Cleanup(func() {
		for _, url := range page.Requests() {
			if !strings.HasPrefix(url, origin) && url != "data:," || strings.Contains(url, token[:16]) {
				p.T.Errorf("the page asked for %s", url)
			}
		}
		if len(page.Requests()) == 0 || len(page.Faults()) > 0 {
			p.T.Errorf("after %d requests, the page has the faults %q", len(page.Requests()), page.Faults())
		}
	})
	return page
}

func (page statusPage) matches(selector, pattern string) error {
	text := page.Text(selector)
	return rig.Unless(regexp.MustCompile(pattern).MatchString(text), "%s shows %q; faults: %q", selector, text, page.Faults())
}

func (page statusPage) shows(selector, pattern string) {
	page.p.T.Helper()
	page.p.Eventually(pattern, func() error { return page.matches(selector, pattern) })
}

func (page statusPage) picture(name string) {
	if *screenshots != "" {
		rig.Must(page.p.T, os.WriteFile(filepath.Join(*screenshots, name+".png"), page.Screenshot(), 0o644))
	}
}

func TestPageShowsThePipelineAtWork(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'">&amp;+#`
	p := setUp(t, 2, pagePipeline+withToken)
	p.Send("in", 0, event(markup, 9007199254740993, 1), "not JSON")
	in := startAs(p.Instance(), "pod-0")
	page := openPage(p, in)
	page.shows("header", "^"+p.Name+"\nrunning\ninstance pod-0 · tasks: 8")
	page.shows("#waits", "window-1.*No window has closed yet, because .*-in partition 1 has had no valid record")
	page.shows(".culprit", `^\S+-in 1\spod-0\s0\s0\s–\sup to date$`)
	page.shows("#graph", `(?s)-in\nsource.*bad records · 1\n.*filter#1\non user.*-shuffle-1.*window-1\nsliding.*by user.*-totals.*late rows.*top-2.*-leaders`)

	p.Send("in", 1, event("bob", 1, 15))
	p.Eventually("a rate", func() error {
		p.Send("in", 0, event("ann", 1, 25))
		return page.matches(".edge.flowing", `^[\d.]+/s`)
	})
	page.shows("#waits", "Windows that end after "+at(13)+" are still open, because .* partition 1 has reached only "+at(15)+".* 2s older")
	page.shows("#partitions", `-in 1\spod-0\s1\s0\s2024-01-01 00:00:12.999`)
	page.shows("#graph", `-leaders\nsink · 1\b`)

	page.Type("#key input", markup)
	page.Type("#token", "not the right token")
	page.Click("#query button")
	page.shows("#answer", "^the token is not")
	if html := page.Eval("document.documentElement.outerHTML"); regexp.MustCompile(`onerror|\bann\b|9007199254|secret`).MatchString(html) {
		t.Errorf("without the token, the page holds %s", html)
	}

	page.Type("#token", token)
	page.Click("#query button")
	page.shows("#answer", `(?s)"user": "`+regexp.QuoteMeta(strings.ReplaceAll(markup, `"`, `\"`))+`".*"total": 9007199254740993`)
	if images, title := page.Eval("document.images.length"), page.Eval("document.title"); images != "0" || title != p.Name+" · Mullion" {
		t.Errorf("a key became markup: there are %s images, and the title is %q", images, title)
	}
	page.picture("running")
	page.Click("#more")
	page.shows("#answer", `(?s)^[^+]*\+[^+]*"windows": \[\s+\{[^{]*"end": "`+at(1020))
	page.shows("#more", "^$")

	in.Stop()
	page.shows("#health", "does not answer")
}

func TestPageShowsARestore(t *testing.T) {
	p := setUp(t, 2, windowTotals("idle_after: 24h")+fixedID)
	p.Send("in", 0, manyUsers(3000, 1)...)
	p.Send("in", 1, event("bob", 1, 5))
	p.Instance().RunToEnd()
	in := p.Instance()
	network := in.Proxy()
	p.HoldRestores(network)
	in.Start()
	page := openPage(p, in)
	page.shows("#health", "restoring")
	page.shows("#partitions", `-shuffle-1 0\s.*restoring, 0 of [\d,]+`)
	page.shows("#waits", "is restoring its state, and is 0% done")
	page.shows("#queries-off", "Set http.token")
	page.shows("#query", "^$")
	page.picture("restoring")
	network.SetRule(nil)
	page.shows("#health", "^running$")
}
