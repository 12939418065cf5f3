// Package browser drives a page in headless Chromium, over the DevTools
// protocol on a pipe. The browser can reach nothing but 127.0.0.1.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/testutil/child"
	"github.com/mullion/mullion/internal/testutil/rig"
)

const patience = 90 * time.Second

// A Page is one tab. Its methods fail the test themselves.
type Page struct {
	// Requests holds the URLs that it has asked for, and Faults its uncaught exceptions and breaches of policy.
	Requests, Faults []string

	t        testing.TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
}

type object = map[string]any

// Open starts a browser that ends with the test.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	theirCommands, commands, err := os.Pipe()
	rig.Must(t, err)
	answers, theirAnswers, err := os.Pipe()
	rig.Must(t, err)
	dir, err := os.MkdirTemp("", "mullion-browser-") //nolint:usetesting // Its helpers may still write there, which would fail a TempDir.
	rig.Must(t, err)
	// Chromium's sandbox does not start as root, which CI is.
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--user-data-dir="+dir,
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking", "--disable-component-update")
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	process, err := child.Start(cmd, filepath.Join(dir, "log"))
	rig.Must(t, err)
	_, _ = theirCommands.Close(), theirAnswers.Close()
	t.Cleanup(func() {
		_ = commands.Close() // which asks it to quit
		select {
		case <-process.Exited():
		case <-time.After(patience):
			process.Kill()
		}
		_, _ = answers.Close(), os.RemoveAll(dir)
	})

	p := &Page{t: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	target := call[struct{ TargetID string }](p, "Target.createTarget", object{"url": "about:blank"})
	p.session = call[struct{ SessionID string }](p, "Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Network", "Runtime", "Log"} {
		call[struct{}](p, domain+".enable", nil)
	}
	call[struct{}](p, "Emulation.setDeviceMetricsOverride", object{"width": 1400, "height": 1100, "deviceScaleFactor": 1, "mobile": false})
	call[struct{}](p, "Page.navigate", object{"url": url})
	return p
}

// Eval returns the value of a JavaScript expression, as text.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	answer := call[struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}](p, "Runtime.evaluate", object{"expression": expression, "returnByValue": true})
	if answer.ExceptionDetails != nil {
		p.t.Fatalf("%s threw %s", expression, answer.ExceptionDetails)
	}
	var text string
	if json.Unmarshal(answer.Result.Value, &text) != nil {
		return string(answer.Result.Value)
	}
	return text
}

// Text returns what the elements that match a selector show.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return p.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`, selector))
}

// Type replaces the text of an input.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`{ const e = document.querySelector(%q); e.focus(); e.select() }`, selector))
	call[struct{}](p, "Input.insertText", object{"text": text})
}

// Click clicks an element.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`document.querySelector(%q).click()`, selector))
}

// Screenshot returns the page as a PNG.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	return call[struct{ Data []byte }](p, "Page.captureScreenshot", nil).Data
}

// A message is an answer or an event.
type message struct {
	ID            int
	Result, Error json.RawMessage
	Method        string
	Params        struct {
		Request          struct{ URL string }
		Entry            struct{ Source, Text string }
		ExceptionDetails json.RawMessage
	}
}

// call sends a command, and notes the events that come before its answer.
func call[T any](p *Page, method string, params object) (result T) {
	p.t.Helper()
	p.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{p.lastID, method, params, p.session})
	rig.Must(p.t, err)
	_, err = p.commands.Write(append(command, 0))
	rig.Must(p.t, err)
	rig.Must(p.t, p.answers.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := p.reader.ReadBytes(0)
		rig.Must(p.t, err)
		var m message
		rig.Must(p.t, json.Unmarshal(text[:len(text)-1], &m))
		switch {
		case m.Error != nil:
			p.t.Fatalf("%s: %s", method, m.Error)
		case m.ID == p.lastID:
			rig.Must(p.t, json.Unmarshal(m.Result, &result))
			return result
		case m.Method == "Network.requestWillBeSent":
			p.Requests = append(p.Requests, m.Params.Request.URL)
		case m.Method == "Runtime.exceptionThrown":
			p.Faults = append(p.Faults, string(m.Params.ExceptionDetails))
		case m.Params.Entry.Source == "security":
			p.Faults = append(p.Faults, m.Params.Entry.Text)
		}
	}
}
