package commands

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func isPut(r *http.Request, suffix string) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, suffix)
}

func TestWritesThatTheMirrorAcceptsAndDropsAreNoticed(t *testing.T) {
	const operator = "quay.io/app/operator"
	for name, path := range map[string]func(digest string) string{
		"a manifest":        func(digest string) string { return operator + "/manifests/" + ref.KeepTag(digest) },
		"a signature":       func(digest string) string { return operator + "/manifests/" + ref.SignatureTag(digest) },
		"a tag":             func(string) string { return operator + "/manifests/v1.0.0" },
		"the catalog's tag": func(string) string { return "catalog/manifests/latest" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.configure("")
			w.offerOne(sandbox.Operator{})
			digest := w.Upstream.Digest(operator + ":v1.0.0")
			undo := w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if isPut(r, path(digest)) {
					rw.WriteHeader(http.StatusCreated)
				} else {
					next.ServeHTTP(rw, r)
				}
			})
			w.run().exits(1)
			expect.EqualFor(t, "the catalog's tag", w.published(), "")
			undo()
			w.run().ok()
			w.command("verify").ok()
		})
	}
}

func TestManifestThatAFullMirrorLeftEmptyIsNotPublished(t *testing.T) {
	w := newWorld(t)
	w.configure(unsigned + "network: {retries: 0}")
	w.offerOne(sandbox.Operator{})
	w.stage("discover").ok()
	w.stage("copy").ok()
	w.stage("rewrite").ok()
	expect.NoError(t, os.Truncate(w.Mirror.BlobFile(w.Upstream.Digest("quay.io/app/operator:v1.0.0")), 0))
	w.stage("publish").exits(1, "quay.io/app/operator", "cannot give")
	expect.EqualFor(t, "the catalog's tag", w.published(), "")
}

func TestTagThatMovedCountsThoughItsResponseWasLost(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPut(r, "catalog/manifests/latest") {
			next.ServeHTTP(mute{http.Header{}}, r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(rw, r)
	})
	w.run().ok("Published a new catalog")
}

func TestFailedPublishMovesTheImagesTagsBack(t *testing.T) {
	w := newWorld(t)
	const helper = "ghcr.io/app/helper:latest"
	before := w.Upstream.PutImage(helper, sandbox.Image{})
	w.offerOne(sandbox.Operator{Env: map[string]string{"HELPER_IMAGE": helper}})
	w.run().ok()
	after := w.Upstream.PutImage(helper, sandbox.Image{Platforms: []string{"linux/amd64"}})
	undo := w.Mirror.Wrap(refuse(http.MethodPut, "catalog/manifests/latest", http.StatusForbidden, "DENIED"))
	w.run("--refresh").exits(1, "cannot move the tag")
	expect.EqualFor(t, "the image's tag", w.Mirror.Digest(helper), before)
	w.command("verify").ok()
	undo()
	w.run("--refresh").ok()
	expect.EqualFor(t, "the image's tag", w.Mirror.Digest(helper), after)
}

func TestWhatCanFailIsTriedBeforeTheTagMoves(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.run("--result", "IMAGE_DIGEST="+filepath.Join(t.TempDir(), "absent", "digest")).exits(1, "--result IMAGE_DIGEST")
	w.wroteNothing()

	w.workspace = sandbox.Files{"publish": "a file in the directory's place"}.Write(t, t.TempDir())
	w.stage("run").exits(1, "not a directory")
	expect.EqualFor(t, "the catalog's tag", w.published(), "")
}

func TestWorkspaceInUseIsRefused(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.workspace = t.TempDir()
	var once sync.Once
	w.Mirror.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPut(r, "catalog/manifests/latest") {
			once.Do(func() {
				for _, command := range []string{"run", "discover", "copy", "publish"} {
					if second := w.stage(command); second.code != 1 || !strings.Contains(second.stderr, "in use by another recatalog process") {
						t.Errorf("%s: exit %d, %s", command, second.code, second.stderr)
					}
				}
			})
		}
		next.ServeHTTP(rw, r)
	})
	w.stage("run").ok()
	w.stage("summary").ok("Published a new catalog")
}

func TestDamagedWorkspaceBlobsAreFetchedAgain(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{})
	w.stage("discover").ok()
	dir := filepath.Join(w.workspace, "discover", "blobs")
	for name, content := range sandbox.ReadFiles(t, os.DirFS(dir)) {
		expect.NoError(t, os.WriteFile(filepath.Join(dir, name), make([]byte, len(content)), 0o644))
	}
	w.stage("copy").exits(1, "do not match its digest", "run recatalog discover again")
	w.stage("run").ok()
	w.command("verify").ok()
}

func TestFileThatIsReplacedInMidDownloadStartsAgain(t *testing.T) {
	w := newWorld(t)
	w.offerOne(withTarball("1.0.0"))
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/old.yaml": strings.Repeat("old", 100)}.Tarball(t))
	replacement := sandbox.Files{"crds/new.yaml": "new"}.Tarball(t)
	var wasCut atomic.Bool
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "crds.tar.gz") && wasCut.CompareAndSwap(false, true) {
			defer w.Upstream.PutFile(tarballURL, replacement)
			rw = sandbox.CutAfter(rw, 60)
		}
		next.ServeHTTP(rw, r)
	})
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), ref.Hex(ref.Digest(replacement)))
}

func TestClientsGetWhatUpstreamsContentEncodingGaveThem(t *testing.T) {
	w := newWorld(t)
	w.offerOne(withTarball("1.0.0"))
	tarball := sandbox.Files{"crds/a.yaml": "a"}.Tarball(t)
	var encoded bytes.Buffer
	zip := gzip.NewWriter(&encoded)
	_, err := zip.Write(tarball)
	expect.NoError(t, errors.Join(err, zip.Close()))
	w.Upstream.PutFile(tarballURL, encoded.Bytes())
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "crds.tar.gz") {
			rw.Header().Set("Content-Encoding", "gzip")
		}
		next.ServeHTTP(rw, r)
	})
	w.run().ok()

	tmp := t.TempDir()
	url := w.serve("TMPDIR="+tmp) + "/" + ref.Hex(ref.Digest(encoded.Bytes())) + "/crds.tar.gz"
	for raw, want := range map[bool][]byte{false: tarball, true: encoded.Bytes()} {
		resp, err := (&http.Client{Transport: &http.Transport{DisableCompression: raw, DisableKeepAlives: true}}).Get(url)
		expect.NoError(t, err)
		got, err := io.ReadAll(resp.Body)
		expect.NoError(t, errors.Join(err, resp.Body.Close()))
		expect.EqualFor(t, "the body", got, want)
		cached, _ := filepath.Glob(filepath.Join(tmp, "*"))
		expect.EqualFor(t, "caches", len(cached), 1)
		expect.NoError(t, os.RemoveAll(cached[0])) // as a cleaner would
	}
	out := t.TempDir()
	w.command("preload", "--out", out).ok()
	expect.EqualFor(t, "the cached archive", sandbox.ReadFiles(t, os.DirFS(out))["cache/"+ref.Hex(ref.Digest([]byte(tarballURL)))+"/crds.tar.gz"], string(tarball))
}
