package sandbox

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// countedBody counts a request's body as it is read.
type countedBody struct {
	io.ReadCloser
	server *Server
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.server.mu.Lock()
	defer b.server.mu.Unlock()
	b.server.stats.UploadBytes += int64(n)
	return n, err
}

// countedBlob counts the bytes of a blob, but not those of an error sent in its place.
type countedBlob struct {
	http.ResponseWriter
	server *Server
	digest string
	failed bool
}

func (w *countedBlob) Unwrap() http.ResponseWriter { return w.ResponseWriter }
func (w *countedBlob) Flush()                      { _ = http.NewResponseController(w.ResponseWriter).Flush() }

func (w *countedBlob) WriteHeader(status int) {
	w.failed = status >= http.StatusMultipleChoices
	w.ResponseWriter.WriteHeader(status)
}

// Write counts first, so that a client which has the bytes also finds them counted.
func (w *countedBlob) Write(p []byte) (int, error) {
	if !w.failed {
		length := w.Header().Get("Content-Length")
		if _, total, ranged := strings.Cut(w.Header().Get("Content-Range"), "/"); ranged {
			length = total
		}
		size, _ := strconv.ParseInt(length, 10, 64)
		s := w.server
		s.mu.Lock()
		if s.served == nil {
			s.served = map[string]int64{}
		}
		s.stats.BlobBytes += int64(len(p))
		s.served[w.digest] = max(size, s.served[w.digest])
		s.mu.Unlock()
	}
	return w.ResponseWriter.Write(p)
}

// CutAfter returns a writer that drops the connection once n bytes of the body are sent. It is for use in Wrap.
func CutAfter(w http.ResponseWriter, n int) http.ResponseWriter { return &cut{w, n} }

type cut struct {
	http.ResponseWriter
	left int
}

func (c *cut) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	c.left -= n
	if n < len(p) {
		_ = http.NewResponseController(c.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}
