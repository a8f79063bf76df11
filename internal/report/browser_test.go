package report_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/model"
)

// browser is one tab of headless Chromium, driven through its DevTools pipe.
type browser struct {
	testing.TB
	commands, responses *os.File
	reader              *bufio.Reader
	session             string
	sent                int
	loaded              string   // the loader ID of the page that loaded last
	pageErrors          []string // exceptions, and what the page's policy blocked
}

type params = map[string]any

func newBrowser(t testing.TB) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("no chromium on PATH: install it to test the report's page")
	}
	theirIn, commands, inErr := os.Pipe()
	responses, theirOut, outErr := os.Pipe()
	profile, dirErr := os.MkdirTemp("", "chromium-") // not t.TempDir, which fails if a helper process still writes there
	if err := errors.Join(err, inErr, outErr, dirErr); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu", "--disable-quic",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars", "--window-size=1200,900")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	if err := errors.Join(cmd.Start(), theirIn.Close(), theirOut.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stuck := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		defer stuck.Stop()
		_ = errors.Join(commands.Close(), cmd.Wait(), responses.Close(), os.RemoveAll(profile)) // it leaves when its pipe closes
	})
	b := &browser{TB: t, commands: commands, responses: responses, reader: bufio.NewReader(responses)}
	target := b.call("Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Log", "Runtime"} {
		b.call(domain+".enable", params{})
	}
	b.call("Page.setLifecycleEventsEnabled", params{"enabled": true})
	return b
}

// result holds the fields that we read from any command's response.
type result struct {
	TargetID, SessionID, LoaderID string
	Data                          []byte
	Result                        struct{ Value string }
	ExceptionDetails              json.RawMessage
}

func (b *browser) call(method string, arguments params) result {
	b.Helper()
	b.sent++
	command := params{"id": b.sent, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	if err == nil {
		_, err = b.commands.Write(append(text, 0))
	}
	if err != nil {
		b.Fatal(err)
	}
	for {
		if id, r := b.receive(); id == b.sent {
			return r
		}
	}
}

func (b *browser) receive() (id int, r result) {
	b.Helper()
	var message struct {
		ID     int
		Method string
		Params struct{ Name, LoaderID string }
		Result result
		Error  json.RawMessage
	}
	_ = b.responses.SetReadDeadline(time.Now().Add(2 * time.Minute))
	text, err := b.reader.ReadBytes(0)
	if err == nil {
		err = json.Unmarshal(text[:len(text)-1], &message)
	}
	if err != nil || message.Error != nil || message.Result.ExceptionDetails != nil {
		b.Fatalf("chromium: %v: %s", err, text)
	}
	switch message.Method {
	case "Page.lifecycleEvent":
		if message.Params.Name == "load" {
			b.loaded = message.Params.LoaderID
		}
	case "Log.entryAdded", "Runtime.exceptionThrown":
		b.pageErrors = append(b.pageErrors, string(text))
	}
	return message.ID, message.Result
}

func writePage(t testing.TB, pub *model.Publication) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "report.html"))
	if err == nil {
		err = errors.Join(newReport(pub).WriteHTML(file), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func (b *browser) open(path string) {
	b.Helper()
	// The ID tells this page's load event from a late one of the page before it.
	id := b.call("Page.navigate", params{"url": "file://" + path}).LoaderID
	for b.loaded != id {
		b.receive()
	}
}

// eval gives an expression's value as text. all(selector) lists the elements that show.
func (b *browser) eval(expression string) string {
	b.Helper()
	const all = `const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());`
	return b.call("Runtime.evaluate", params{
		"expression": `(async () => {` + all + `return String(await (` + expression + `))})()`, "awaitPromise": true,
	}).Result.Value
}

// act evaluates an expression, and waits until what it caused is drawn.
func (b *browser) act(expression string) {
	b.Helper()
	b.eval(`(` + expression + `, new Promise((done) => setTimeout(() => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))))`)
}

func (b *browser) search(words string) {
	b.Helper()
	b.eval(`(all("input")[0].focus(), all("input")[0].select())`)
	b.call("Input.insertText", params{"text": words})
	b.act("0")
}

// expect polls, since the browser runs the page's event handlers in no fixed order with our timers.
func (b *browser) expect(expression, want string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		got := b.eval(`(() => { try { return ` + expression + ` } catch (error) { return error } })()`)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			b.Errorf("%s: got %q, want %q", expression, got, want)
			return
		}
	}
}
