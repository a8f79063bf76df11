package sandbox

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sirupsen/logrus"

	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Mirror is a real distribution registry, behind TLS from a CA of its own.
//
// Its methods take a name in full, or below Repository. They use a second port,
// so they need no credentials, bypass injected faults and are not counted.
type Mirror struct {
	Server
	Host       string // 127.0.0.1:port
	Repository string // Host/olm
	CAFile     string
	Dir        string // the registry's storage

	t          T
	ca         *certificateAuthority
	directHost string
	puller     *remote.Puller // saves a ping for each of a benchmark's thousands of look-ups
}

func newMirror(t T, caFile string) *Mirror {
	t.Helper()
	public, direct := listen(t), listen(t)
	m := &Mirror{
		Host: public.Addr().String(), Repository: public.Addr().String() + "/olm", CAFile: caFile, Dir: t.TempDir(),
		t: t, ca: newCA(t, "Sandbox Mirror CA", caFile), directHost: direct.Addr().String(),
	}
	app := newRegistry(m.Dir, configuration.Proxy{})
	// A write that outlives the test would make the removal of Dir fail. On a busy machine it can take many seconds.
	write := drainOnCleanup(t, time.Minute, app.ServeHTTP)
	registry := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			app.ServeHTTP(w, r)
		} else {
			write(w, r)
		}
	})
	m.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !m.requiredCredentials().accepts(r.Header.Get("Authorization")) {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
			return
		}
		registry.ServeHTTP(w, r)
	})
	secure, err := m.ca.serverConfig("127.0.0.1")
	check(t, err)
	m.puller, err = remote.NewPuller()
	check(t, err)
	start(t, tls.NewListener(public, secure), m.serve)
	start(t, direct, registry.ServeHTTP)
	return m
}

// newRegistry is distribution with its storage in dir. With a remote in proxy, it is a pull-through cache.
func newRegistry(dir string, proxy configuration.Proxy) http.Handler {
	// distribution logs every request to logrus's global logger, and offers no other.
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)
	config := &configuration.Configuration{Proxy: proxy, Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"delete":      {"enabled": true},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.Catalog.MaxEntries = 1000
	return handlers.NewApp(context.Background(), config)
}

// RequireCredentials makes the mirror return 401 for any other credentials. Sandbox.SetCredentials gives them to the client.
func (m *Mirror) RequireCredentials(credentials Credentials) { m.setCredentials(credentials) }

// BlobFile is where the registry keeps a blob or a manifest.
func (m *Mirror) BlobFile(digest string) string {
	hex := ref.Hex(digest)
	return filepath.Join(m.Dir, "docker/registry/v2/blobs/sha256", hex[:2], hex, "data")
}

// CollectGarbage runs distribution's own garbage collection, and returns the size of the blobs and manifests that remain.
func (m *Mirror) CollectGarbage() (size int64) {
	m.t.Helper()
	ctx, driver := context.Background(), filesystem.New(filesystem.DriverParameters{RootDirectory: m.Dir, MaxThreads: 25})
	registry, err := storage.NewRegistry(ctx, driver)
	check(m.t, err)
	check(m.t, storage.MarkAndSweep(ctx, driver, registry, storage.GCOpts{Quiet: true}))
	blobs, err := filepath.Glob(filepath.Join(m.Dir, "docker/registry/v2/blobs/sha256/*/*/data"))
	check(m.t, err)
	for _, blob := range blobs {
		info, err := os.Stat(blob)
		check(m.t, err)
		size += info.Size()
	}
	return size
}

// Empty removes everything from the mirror.
func (m *Mirror) Empty() {
	m.t.Helper()
	check(m.t, os.RemoveAll(filepath.Join(m.Dir, "docker")))
}
