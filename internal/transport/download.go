package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/recatalog/recatalog/internal/logging"
)

// Opener sends a GET with these added headers.
type Opener func(ctx context.Context, header http.Header) (*http.Response, error)

// Download is a body that outlives its connections: when one breaks, it asks
// for the rest. It sends no request before the first Read.
type Download struct {
	client *Client
	ctx    context.Context
	open   Opener
	size   int64 // -1 for a file
	file   *file // nil for a blob

	body    io.ReadCloser
	host    string
	offset  int64
	retries int
}

// Download reads what open returns. The caller must check its digest.
func (c *Client) Download(ctx context.Context, open Opener, size int64) *Download {
	return &Download{client: c, ctx: ctx, open: open, size: size}
}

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
			d.advance(p[:n])
			return n, nil
		}
		if err == nil || errors.Is(err, io.EOF) {
			return 0, err
		}
		_ = d.Close()
		if !fresh && KindOf(err) == Temporary {
			logging.Retry(d.ctx, err.Error(), slog.Int64("offset", d.offset))
			continue // that connection made progress
		}
		if err := d.client.Backoff(d.ctx, &d.retries, err); err != nil {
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
	if n == 0 && errors.Is(err, io.EOF) && (d.file == nil || !d.file.isComplete(d.offset)) {
		err = newError(Temporary, d.host, runAgain, "%s ended the download after %d bytes, which may not be all", d.host, d.offset)
	}
	return n, err
}

func (d *Download) advance(data []byte) {
	if d.file != nil {
		d.file.hash.Write(data)
	}
	d.offset += int64(len(data))
	d.retries = 0
	if d.offset == d.size {
		_, _ = d.body.Read(make([]byte, 1)) // reading the end lets the connection be reused
		_ = d.Close()
	}
}

func (d *Download) connect() error {
	header := http.Header{}
	if d.offset > 0 && d.file != nil {
		header = d.file.resumeHeader(d.offset)
	} else if d.offset > 0 {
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
			return newError(Temporary, d.host, runAgain, "%s answered with another range than we asked for", d.host)
		}
	default:
		return StatusError(resp)
	}
	d.body = resp.Body
	if IsHTML(resp) && d.size >= 0 && resp.ContentLength != d.size-start {
		return HTMLError(resp, "a blob")
	}
	if d.file != nil {
		err = d.file.join(resp, start, d.offset)
	} else { // where Range is ignored, the known part is dropped
		_, err = io.CopyN(io.Discard, d.body, d.offset-start)
	}
	if errors.Is(err, io.EOF) {
		err = newError(Temporary, d.host, runAgain, "%s ended the download early", d.host)
	}
	return err
}

// Seek takes only an offset from the start.
func (d *Download) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart || offset < 0 {
		return d.offset, errors.ErrUnsupported
	}
	if offset != d.offset {
		_ = d.Close()
		d.offset = offset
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
