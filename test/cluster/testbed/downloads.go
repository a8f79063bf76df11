package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

const maxDownload = 16 << 20

// serveRelay simulates a repository manager's remote for files, at /remote. It goes through the environment's proxy.
func serveRelay(address, remote string) error {
	to, err := url.Parse(remote)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /remote/", http.StripPrefix("/remote", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }}))
	return (&http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

// serveDownloads simulates a project's release page: what a test PUTs, anyone can GET.
func serveDownloads(address, certificate, key string) error {
	var mu sync.Mutex
	files := map[string][]byte{}

	mux := http.NewServeMux()
	mux.HandleFunc("PUT /", func(w http.ResponseWriter, r *http.Request) {
		content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDownload))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		files[r.URL.Path] = content
		w.WriteHeader(http.StatusCreated)
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		content, ok := files[r.URL.Path]
		mu.Unlock()
		if !ok {
			http.NotFound(w, r)
			return
		}
		http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(content))
	})
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}
	return server.ListenAndServeTLS(certificate, key)
}
