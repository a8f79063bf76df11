// Package serve answers the rewritten URLs of files from the mirror, over plain GET.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
)

// Server serves the files that the verified locks list, and nothing else.
type Server struct {
	Stores  []publication.Store // of catalogs in one mirror
	Cache   *blobdir.Dir        // a file is served only once all of it is here, with its digest checked
	Metrics http.Handler        // for /metrics, if set

	fetches singleflight.Group

	mu    sync.Mutex
	files map[int]map[string]model.File // by store, and by "<sha256>/<name>"

	reloading sync.Mutex
	loaded    time.Time
	loadErr   error
}

// reloadEvery bounds the load that requests for unknown files put on the mirror.
const reloadEvery = 500 * time.Millisecond

// stallTimeout is how long a client may take to send its request, and to accept each part of a response.
const stallTimeout = 30 * time.Second

// patientWriter renews the write deadline with each write, so that only a stall ends a long download.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	w.renew()
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) renew() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
}

// Serve answers until ctx ends, and then lets downloads finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.files = map[int]map[string]model.File{}
	mux := http.NewServeMux()
	if s.Metrics != nil {
		mux.Handle("GET /metrics", s.Metrics)
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { s.serveFile(ctx, patientWriter{w}, r) })
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: stallTimeout, WriteTimeout: stallTimeout, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(logging.From(ctx).Handler(), slog.LevelWarn)}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// serveFile works under the server's context, since other requests may wait for what this one fetches.
func (s *Server) serveFile(ctx context.Context, w patientWriter, r *http.Request) {
	// Only the last two parts count: a gateway may or may not strip files.baseURL's path.
	parts := strings.Split(r.URL.Path, "/")
	if len(parts) < 3 || len(parts[len(parts)-2]) != 64 {
		http.NotFound(w, r)
		return
	}
	file, found, err := s.find(ctx, strings.Join(parts[len(parts)-2:], "/"))
	var content io.ReadSeekCloser
	if found {
		content, err = s.open(ctx, file)
	}
	w.renew() // the fetch may have taken long
	switch {
	case err != nil:
		logging.From(ctx).Error(fmt.Sprintf("cannot serve %q: %v", r.URL.Path, err), "path", r.URL.Path)
		http.Error(w, "the file could not be read from the mirror; check the server's log", http.StatusBadGateway)
	case !found:
		http.NotFound(w, r)
	default:
		defer content.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("ETag", `"`+file.SHA256+`"`)
		if file.Encoding != "" {
			w.Header().Set("Content-Encoding", file.Encoding)
		}
		http.ServeContent(w, r, "", time.Time{}, content)
	}
}

func (s *Server) known(key string) (model.File, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, files := range s.files {
		if file, ok := files[key]; ok {
			return file, true
		}
	}
	return model.File{}, false
}

// find looks again at the mirror for a file that it does not know, which may have been published since.
func (s *Server) find(ctx context.Context, key string) (model.File, bool, error) {
	if file, ok := s.known(key); ok {
		return file, true, nil
	}
	err := s.reload(ctx, time.Now())
	if file, ok := s.known(key); ok { // whatever went wrong with another catalog
		return file, true, nil
	}
	return model.File{}, false, err
}

// reload reads the locks, unless that has been started since the request arrived.
func (s *Server) reload(ctx context.Context, arrived time.Time) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.loaded.After(arrived) {
		return s.loadErr
	}
	time.Sleep(time.Until(s.loaded.Add(reloadEvery)))
	s.loaded, s.loadErr = time.Now(), nil
	for n := range s.Stores {
		if err := s.load(ctx, n); !errors.Is(err, publication.ErrNone) {
			s.loadErr = errors.Join(s.loadErr, err)
		}
	}
	return s.loadErr
}

// load includes the files of a publication that was rolled back, since OLM leaves its operators installed.
func (s *Server) load(ctx context.Context, n int) error {
	store := s.Stores[n].Fresh()
	current, err := store.Current(ctx)
	if err != nil {
		return err
	}
	rollback, err := store.Rollback(ctx, current)
	if err != nil {
		return err
	}
	files := map[string]model.File{}
	for _, file := range rollback.Cumulative(current.Publication).Files {
		files[file.SHA256+"/"+file.Name] = file
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[n] = files
	return nil
}

func (s *Server) open(ctx context.Context, file model.File) (io.ReadSeekCloser, error) {
	blob, m := artifact.Blob(file), s.Stores[0].Mirror
	// Each request checks the cache, which a cleaner may have emptied.
	_, err, _ := s.fetches.Do(blob.Digest, func() (any, error) { return nil, s.Cache.Fetch(ctx, m.Source(), m.Repo(file.Image().Path), blob) })
	if err != nil {
		return nil, err
	}
	return s.Cache.Open(blob.Digest)
}
