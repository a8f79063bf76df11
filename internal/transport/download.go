package transport

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
)

// Opener sends a GET with these added headers.
type Opener func(ctx context.Context, header http.Header) (*http.Response, error)

// Download is a body that outlives its connections: when one breaks, it asks
// for the rest. It contacts nobody before the first Read.
type Download struct {
	client *Client
	ctx    context.Context
	open   Opener
	digest string // empty if it is not known
	size   int64  // -1 if it is not known

	body    io.ReadCloser
	host    string
	etag    string
	offset  int64
	hash    hash.Hash
	hashed  int64 // the furthest offset yet
	repeats int
}

// Download reads what open returns. With a digest, the last Read fails and gives no bytes unless all of them match it.
func (c *Client) Download(ctx context.Context, open Opener, digest string, size int64) *Download {
	return &Download{client: c, ctx: ctx, open: open, digest: digest, size: size, hash: sha256.New()}
}

// CodeCorrupt marks the passing fault of a download that does not match its digest.
const CodeCorrupt = "CORRUPT"

func (d *Download) Read(p []byte) (int, error) {
	if d.size >= 0 {
		if d.offset >= d.size {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), d.size-d.offset)]
	}
	for {
		fresh := d.body == nil
		n, err := d.readOnce(p)
		if n > 0 {
			return d.account(p[:n])
		}
		if err == nil || errors.Is(err, io.EOF) {
			return 0, err
		}
		_ = d.Close()
		if !fresh && KindOf(err) == Temporary {
			continue // that connection made progress
		}
		if err := d.client.Backoff(d.ctx, &d.repeats, err); err != nil {
			return 0, err
		}
	}
}

func (d *Download) readOnce(p []byte) (int, error) {
	if d.body == nil {
		if err := d.connect(); err != nil {
			return 0, err
		}
	}
	n, err := d.body.Read(p)
	if n == 0 && errors.Is(err, io.EOF) && d.offset < d.size {
		err = failure(Temporary, d.host, runAgain, "%s ended the download after %d of %d bytes", d.host, d.offset, d.size)
	}
	return n, err
}

func (d *Download) account(data []byte) (int, error) {
	d.offset += int64(len(data))
	d.repeats = 0
	if unseen := d.offset - d.hashed; unseen > 0 {
		d.hash.Write(data[int64(len(data))-unseen:])
		d.hashed = d.offset
	}
	if d.offset != d.size {
		return len(data), nil
	}
	// Reading the end lets the connection serve again.
	_, _ = d.body.Read(make([]byte, 1))
	_ = d.Close()
	if got := "sha256:" + hex.EncodeToString(d.hash.Sum(nil)); d.digest != "" && got != d.digest {
		d.hash.Reset()
		d.offset, d.hashed = 0, 0
		err := failure(Temporary, d.host, "check for a proxy or a cache that alters downloads",
			"%s sent bytes that do not match their digest %s", d.host, d.digest)
		err.Code = CodeCorrupt
		return 0, err
	}
	return len(data), nil
}

func (d *Download) connect() error {
	header := http.Header{}
	if d.offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	resp, err := d.open(d.ctx, header)
	if err != nil {
		return err
	}
	d.host = resp.Request.URL.Host
	var start int64
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusPartialContent:
		if _, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-", &start); err != nil || start < 0 || start > d.offset {
			Discard(resp)
			return failure(Temporary, d.host, runAgain, "%s answered with another range than we asked for", d.host)
		}
	default:
		return StatusError(resp)
	}
	d.body = resp.Body
	if IsHTML(resp) && d.size >= 0 && resp.ContentLength != d.size-start {
		return PageError(resp, "a blob")
	}
	// With no digest, only the ETag shows that the parts belong together.
	etag := resp.Header.Get("ETag")
	if d.digest == "" && d.offset > 0 && etag != d.etag {
		return failure(Refused, d.host, "run again", "the file on %s changed while it was downloaded", d.host)
	}
	d.etag = etag
	// Where Range is ignored, the download starts again and its known part is dropped.
	if _, err = io.CopyN(io.Discard, d.body, d.offset-start); errors.Is(err, io.EOF) {
		err = failure(Temporary, d.host, runAgain, "%s ended the download early", d.host)
	}
	return err
}

// Seek goes back to an offset from the start that has been read before.
func (d *Download) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart || offset < 0 || offset > d.hashed {
		return d.offset, errors.New("a download can only go back to bytes that it has read")
	}
	if offset != d.offset {
		_ = d.Close()
		d.offset = offset
	}
	if offset == 0 {
		d.hash.Reset()
		d.hashed = 0
	}
	return offset, nil
}

// Close drops the connection; a later Read makes a new one.
func (d *Download) Close() error {
	if d.body == nil {
		return nil
	}
	body := d.body
	d.body = nil
	return body.Close()
}

// Get downloads a plain URL, with no login.
func (c *Client) Get(ctx context.Context, url string) *Download {
	return c.Download(ctx, func(ctx context.Context, header http.Header) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, errors.New("the URL is malformed")
		}
		req.Header = header
		return c.Read(req)
	}, "", -1)
}
