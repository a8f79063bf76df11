package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// ErrChanged means that a file was replaced while it was downloaded, so the download must start again.
var ErrChanged = errors.New("the file changed while it was downloaded")

// Get downloads a plain URL. With no digest to check, it resumes only what is provably the same file.
//
// It asks first as an operator would, with no credentials, so that stale ones cannot break a public download.
// If that is refused, login gives the Authorization header for a second try, or "".
func (c *Client) Get(ctx context.Context, url string, login func() (string, error)) *Download {
	f := &file{hash: sha256.New()}
	get := func(ctx context.Context, header http.Header) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, errors.New("the URL is malformed")
		}
		req.Header = header.Clone()
		if f.authorization != "" {
			req.Header.Set("Authorization", f.authorization)
		}
		return c.Read(req)
	}
	d := c.Download(ctx, func(ctx context.Context, header http.Header) (*http.Response, error) {
		resp, err := get(ctx, header)
		if err != nil || f.authorization != "" || !mayNeedLogin(resp) {
			return resp, err
		}
		f.authorization, err = login()
		if err == nil && f.authorization == "" {
			return resp, nil
		}
		Discard(resp)
		if err != nil {
			return nil, err
		}
		return get(ctx, header)
	}, -1)
	d.file = f
	return d
}

// mayNeedLogin also holds for a host that hides what is private behind a 404, or sends its login page.
func mayNeedLogin(resp *http.Response) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, resp.StatusCode) || IsHTML(resp)
}

// LoggedIn says whether a download from Get has had to send credentials.
func (d *Download) LoggedIn() bool { return d.file.authorization != "" }

// Encoding connects, and returns the Content-Encoding of a download from Get. Call it before Read, which does not decode.
func (d *Download) Encoding() (string, error) {
	err := d.client.Retry(d.ctx, func() error {
		_ = d.Close()
		return d.connect()
	})
	return d.file.encoding, err
}

// file is what a download with no digest knows of the bytes that it has handed out.
type file struct {
	version
	hash          hash.Hash
	authorization string

	// A response that ends by closing its connection looks the same when it is cut,
	// so its end counts only once a second response has ended at the same offset.
	unframed bool
	endedAt  int64
}

// version identifies a file's content.
type version struct {
	validator string // for If-Range; empty if the host gives none that is safe
	encoding  string
	size      int64 // -1 if it is not known
}

func versionOf(resp *http.Response) version {
	v := version{validator: resp.Header.Get("ETag"), encoding: strings.ToLower(resp.Header.Get("Content-Encoding")), size: resp.ContentLength}
	if v.encoding == "identity" {
		v.encoding = ""
	}
	if resp.StatusCode == http.StatusPartialContent {
		v.size = -1
		_, _ = fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", new(int64), new(int64), &v.size) // it may be *
	}
	if strings.HasPrefix(v.validator, `"`) {
		return v
	}
	// A date is only safe once it is well past: two writes in one second share it.
	v.validator = ""
	modified, modifiedErr := http.ParseTime(resp.Header.Get("Last-Modified"))
	now, nowErr := http.ParseTime(resp.Header.Get("Date"))
	if cmp.Or(modifiedErr, nowErr) == nil && now.Sub(modified) >= time.Minute {
		v.validator = resp.Header.Get("Last-Modified")
	}
	return v
}

// resumeHeader asks for the rest if the file is the same, and else for all of it.
func (f *file) resumeHeader(offset int64) http.Header {
	if f.validator == "" || f.endedAt == offset {
		return http.Header{}
	}
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}, "If-Range": {f.validator}}
}

// join checks that a response which begins at start continues the offset bytes read so far, and skips those.
func (f *file) join(resp *http.Response, start, offset int64) error {
	next := versionOf(resp)
	skipped := sha256.New()
	_, err := io.CopyN(skipped, resp.Body, offset-start)
	unframed := resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
	switch {
	case errors.Is(err, io.EOF) && !unframed:
		return ErrChanged
	case err != nil:
		return err
	case next.encoding != f.encoding && offset > 0:
		return ErrChanged
	case start > 0 && (next.validator != f.validator || f.size >= 0 && next.size >= 0 && next.size != f.size): // If-Range may be ignored
		return ErrChanged
	case start == 0 && !bytes.Equal(skipped.Sum(nil), f.hash.Sum(nil)):
		return ErrChanged
	}
	if start == 0 {
		f.version = next
	}
	f.unframed = unframed
	return nil
}

// isComplete says whether the end of a response at offset is the end of the file.
func (f *file) isComplete(offset int64) bool {
	if f.size >= 0 {
		return offset == f.size
	}
	confirmed := !f.unframed || f.endedAt == offset
	f.endedAt = offset
	return confirmed
}
