package commands

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const tarballURL = "https://github.com/karmada-io/karmada/releases/download/v1.16.0/crds.tar.gz"

func withTarball(version string) sandbox.Operator {
	return sandbox.Operator{Package: "app", Version: version,
		Annotations: map[string]string{"alm-examples": `[{"kind":"Karmada","spec":{"crdTarball":{"httpSource":{"url":"` + tarballURL + `"}}}}]`}}
}

// serve starts the real server, and returns its URL.
func (w *world) serve(env ...string) string { return w.serveWith(nil, env...) }

func (w *world) serveWith(flags []string, env ...string) string {
	server := w.process(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	server.Env = append(server.Env, env...)
	log, err := server.StderrPipe()
	expect.NoError(w.t, err)
	server.Cancel = nil
	expect.NoError(w.t, server.Start())
	w.t.Cleanup(func() {
		expect.NoError(w.t, server.Process.Signal(syscall.SIGTERM))
		rest, _ := io.ReadAll(log)
		lacks(w.t, string(rest), sandbox.Secret)
		_ = server.Wait() // judged by its code
		expect.EqualFor(w.t, "serve's exit code", server.ProcessState.ExitCode(), 0)
	})
	line, err := bufio.NewReader(log).ReadString('\n')
	expect.NoError(w.t, err)
	return "http://" + regexp.MustCompile(`\S+$`).FindString(strings.TrimSpace(line))
}

func fetch(t *testing.T, method, url string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	expect.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	expect.NoError(t, err)
	return resp.StatusCode, string(body)
}

func status(t *testing.T, method, url string) int {
	t.Helper()
	code, _ := fetch(t, method, url)
	return code
}

func TestServeAnswersOnlyForPublishedFiles(t *testing.T) {
	w := newWorld(t)
	tarball := sandbox.Files{"crds/bases/a.yaml": "a"}.Tarball(t)
	w.Upstream.PutFile(tarballURL, tarball)
	credentials := sandbox.Credentials{User: "serve", Password: sandbox.Secret}
	w.Mirror.RequireCredentials(credentials)
	w.SetCredentials(w.Mirror.Host, credentials)
	w.configure("")
	base, path := w.serve(), "/"+ref.Hex(ref.Digest(tarball))+"/crds.tar.gz"
	expect.EqualFor(t, "health before anything is published", status(t, http.MethodGet, base+"/healthz"), http.StatusOK)

	w.offerOne(withTarball("1.0.0"))
	for _, stage := range []string{"discover", "copy", "rewrite", "sign"} {
		w.stage(stage).ok()
	}
	expect.EqualFor(t, "a file that is copied and not published", status(t, http.MethodGet, base+path), http.StatusNotFound)
	w.stage("publish").ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), `"url":"http://recatalog-files.olm.svc.cluster.local`+path+`"`)
	_, body := fetch(t, http.MethodGet, base+path)
	expect.EqualFor(t, "the file", body, string(tarball))
	expect.EqualFor(t, "a write", status(t, http.MethodPut, base+path), http.StatusMethodNotAllowed)
	expect.EqualFor(t, "another name", status(t, http.MethodGet, base+path+".sig"), http.StatusNotFound)
	expect.EqualFor(t, "another blob", status(t, http.MethodGet, base+"/"+ref.Hex(w.published())+"/crds.tar.gz"), http.StatusNotFound)

	w.offerOne(sandbox.Operator{Package: "other", Version: "1.0.0"})
	w.run().ok()
	_, body = fetch(t, http.MethodGet, w.serve()+path)
	expect.EqualFor(t, "the file after its bundle has left", body, string(tarball))

	hex := ref.Hex(ref.Digest(tarball))
	tarball[20] ^= 1
	expect.NoError(t, os.WriteFile(filepath.Join(w.Mirror.Dir, "docker/registry/v2/blobs/sha256", hex[:2], hex, "data"), tarball, 0o644))
	expect.EqualFor(t, "an altered file", status(t, http.MethodGet, w.serve()+path), http.StatusBadGateway)
}

func TestPreloadWritesKarmadasCache(t *testing.T) {
	w := newWorld(t)
	tarball := sandbox.Files{"crds/bases/a.yaml": "a", "crds/patches/b.yaml": "b"}.Tarball(t)
	w.Upstream.PutFile(tarballURL, tarball)
	w.offerOne(withTarball("1.0.0"))
	w.configure(unsigned + "files: {baseURL: 'http://files.example.com/olm/'}")
	w.run().ok()
	w.Proxy.Deny("*")
	out := t.TempDir()
	// Karmada's own key for that URL.
	keys := []string{"82d0fbf7fe3768d7e338095f1c90dbf7cfb2f58b67200f586b5c02ca49df614c",
		ref.Hex(ref.Digest([]byte("http://files.example.com/olm/" + ref.Hex(ref.Digest(tarball)) + "/crds.tar.gz")))}
	want := sandbox.Files{".lock": ""} // it keeps a second preload out
	for _, key := range keys {
		want["cache/"+key+"/crds.tar.gz"], want["cache/"+key+"/crds/bases/a.yaml"], want["cache/"+key+"/crds/patches/b.yaml"] = string(tarball), "a", "b"
	}
	for range 2 {
		w.command("preload", "--out", out).ok(keys...)
		expect.EqualFor(t, "the cache", sandbox.ReadFiles(t, os.DirFS(out)), want)
	}
}

func TestPagesAndBrokenArchivesAreRefused(t *testing.T) {
	whole := sandbox.Files{"crds/a.yaml": strings.Repeat("a", 5000)}.Tarball(t)
	for says, data := range map[string][]byte{"HTML page": []byte("\n<!DOCTYPE html><html>Log in</html>"), "corrupt": whole[:len(whole)-6]} {
		t.Run(says, func(t *testing.T) {
			w := newWorld(t)
			w.Upstream.PutFile(tarballURL, data)
			w.offerOne(withTarball("1.0.0"))
			w.run().ok("app (incomplete)", says)
			expect.EqualFor(t, "unconfirmed", w.findings(model.Unconfirmed), []string{tarballURL})
			expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), tarballURL)
			w.configure(unsigned + "packages: [{name: app, files: [{url: '" + tarballURL + "'}]}]")
			w.run().exits(1, tarballURL, says)
		})
	}
}

func TestListedFileMustMatchItsChecksum(t *testing.T) {
	w := newWorld(t)
	const url = "https://example.com/dashboards/main.json"
	data := []byte(`{"panels": []}`)
	w.Upstream.PutFile(url, data)
	w.offerOne(sandbox.Operator{Env: map[string]string{"DASHBOARD": url}})
	with := func(sum string) {
		w.configure(unsigned + "packages: [{name: app, files: [{url: '" + url + "', sha256: '" + sum + "'}]}]")
	}
	with(strings.Repeat("0", 64))
	w.run().exits(1, url, "checksum is "+ref.Hex(ref.Digest(data)))
	with(ref.Digest(data))
	w.run().ok("1 file")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), ref.Hex(ref.Digest(data))+"/main.json")
	w.Upstream.PutFile(url, nil)
	w.run("--refresh").ok("The catalog has not changed")
}

func TestLostFilesAreFetchedAgainOrReported(t *testing.T) {
	w := newWorld(t)
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/a.yaml": "a"}.Tarball(t))
	w.configure("")
	lose := func(next sandbox.Operator) {
		expect.NoError(t, os.RemoveAll(filepath.Join(w.Mirror.Dir, "docker/registry/v2/repositories/olm/files")))
		w.offerOne(next)
		w.run().ok()
	}
	w.offerOne(withTarball("1.0.0"))
	w.run().ok()
	lose(sandbox.Operator{Package: "other", Version: "1.0.0"})
	w.command("verify").ok("1 file")
	w.Upstream.PutFile(tarballURL, nil)
	lose(sandbox.Operator{Package: "third", Version: "1.0.0"})
	expect.Contains(t, w.output("report.json"), "the mirror has lost this file")
	w.command("verify").ok("0 files")
}

func TestServeNeedsAKeyToStart(t *testing.T) {
	w := newWorld(t)
	w.configure("sign: {key: absent.key}")
	w.command("serve", "--listen", "127.0.0.1:0").exits(2, "sign.publicKeys")
}
