package serve_test

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/files/serve"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/publication/publicationtest"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// pipes is a listener with no network, so that the server runs on synctest's clock.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.conns <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// fixture is a running server over an empty mirror.
type fixture struct {
	t      *testing.T
	dir    string
	store  publication.Store
	client *http.Client
}

func withServer(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		dir, listener := t.TempDir(), &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
		f := &fixture{t, dir, publicationtest.NewStore(t, dir), &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}}
		server, ended := &serve.Server{Stores: []publication.Store{f.store}, Cache: blobdir.New(t.TempDir())}, make(chan error)
		go func() { ended <- server.Serve(t.Context(), listener) }()
		t.Cleanup(func() { expect.NoError(t, <-ended) })
		test(t, f)
	})
}

// upload stores a file, and publishes nothing.
func (f *fixture) upload(content string) model.File {
	expect.NoError(f.t, f.store.Mirror.PutBytes(f.t.Context(), ref.FilesPath, []byte(content)))
	return artifact.Describe("https://example.com/crds.tgz", oci.Describe("", []byte(content)))
}

func (f *fixture) publish(files ...model.File) {
	catalog, ctx := oci.Index(types.OCIImageIndex, nil), f.t.Context()
	lock, err := f.store.PushLock(ctx, &model.Publication{Serial: model.Serial{Number: 1, Time: time.Now()}, Files: files,
		Catalog: model.Catalog{Destination: f.store.Config.Catalog(), Path: "catalog", Digest: catalog.Digest}})
	expect.NoError(f.t, err)
	expect.NoError(f.t, f.store.Mirror.Tag(ctx, "catalog", f.store.LockTag(catalog.Digest), lock, false))
	expect.NoError(f.t, f.store.Mirror.Tag(ctx, "catalog", "latest", catalog, false))
}

func (f *fixture) blobFile(file model.File) string {
	return filepath.Join(f.dir, "blobs", "sha256", file.SHA256)
}

// get checks the status, and returns the body.
func (f *fixture) get(path string, header http.Header, status int) string {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, "http://files.invalid"+path, nil)
	expect.NoError(f.t, err)
	maps.Copy(request.Header, header)
	response, err := f.client.Do(request)
	expect.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(f.t, err)
	if response.StatusCode != status {
		f.t.Errorf("%s: got %s, want %d", path, response.Status, status)
	}
	return string(body)
}

func TestFileIsServedUnderAnyPrefixWithRangesAndAnETag(t *testing.T) {
	withServer(t, func(t *testing.T, f *fixture) {
		file := f.upload("content")
		f.publish(file)
		expect.Equal(t, f.get(file.ServedAt(""), nil, http.StatusOK), "content")
		expect.NoError(t, os.Remove(f.blobFile(file))) // it is in the cache by now
		expect.Equal(t, f.get(file.ServedAt("/gateway/files"), nil, http.StatusOK), "content")
		expect.Equal(t, f.get(file.ServedAt(""), http.Header{"Range": {"bytes=3-"}}, http.StatusPartialContent), "tent")
		f.get(file.ServedAt(""), http.Header{"If-None-Match": {`"` + file.SHA256 + `"`}}, http.StatusNotModified)
	})
}

func TestOnlyWhatTheLockListsIsServed(t *testing.T) {
	withServer(t, func(t *testing.T, f *fixture) {
		first, second := f.upload("first"), f.upload("second")
		expect.Equal(t, f.get("/healthz", nil, http.StatusOK), "ok\n")
		f.get(first.ServedAt(""), nil, http.StatusNotFound)
		f.publish(first)
		for _, path := range []string{"/", "/" + first.SHA256, "/" + first.SHA256 + "/other.tgz", second.ServedAt("")} {
			f.get(path, nil, http.StatusNotFound)
		}
		f.publish(first, second)
		expect.Equal(t, f.get(second.ServedAt(""), nil, http.StatusOK), "second")
	})
}

func TestAlteredFileIsNotServedUntilItIsRepaired(t *testing.T) {
	withServer(t, func(t *testing.T, f *fixture) {
		file := f.upload("content")
		f.publish(file)
		expect.NoError(t, os.WriteFile(f.blobFile(file), []byte("CONTENT"), 0o644))
		f.get(file.ServedAt(""), nil, http.StatusBadGateway)
		expect.NoError(t, os.WriteFile(f.blobFile(file), []byte("content"), 0o644))
		expect.Equal(t, f.get(file.ServedAt(""), nil, http.StatusOK), "content")
	})
}

func TestUnreadableLockLeavesKnownFilesServed(t *testing.T) {
	withServer(t, func(t *testing.T, f *fixture) {
		known, unknown := f.upload("known"), f.upload("unknown")
		f.publish(known)
		f.get(unknown.ServedAt(""), nil, http.StatusNotFound)
		expect.NoError(t, f.store.Mirror.Tag(t.Context(), "catalog", "latest", oci.Artifact("has no lock"), true))
		f.get(unknown.ServedAt(""), nil, http.StatusBadGateway)
		expect.Equal(t, f.get(known.ServedAt(""), nil, http.StatusOK), "known")
	})
}
