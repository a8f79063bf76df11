package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// expectOver is the size above which a body waits for 100 Continue, so that a refusal wastes no download.
const expectOver = 8 << 20

// upload is one blob on its way into a repository. A blob goes in one request
// while that works, and in chunks once it has not.
type upload struct {
	*Client
	repo    ref.Image
	blob    oci.Descriptor
	source  *sharedSource
	from    string
	sizes   chunking
	session *url.URL // nil until the registry has opened one
	offset  int64    // what the registry has taken
	sent    int64    // the body size that the last attempt chose; 0 if it did not get that far
}

// PutBlob implements store.Target.
func (c *Client) PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	return store.RetryCorrupt(ctx, func() error {
		u := &upload{Client: c, repo: repo, blob: blob, source: &sharedSource{source: content}, from: mountFrom, sizes: newChunking(&c.uploads, blob.Size)}
		return u.run(ctx)
	})
}

func (u *upload) run(ctx context.Context) error {
	var furthest int64
	for retries := 0; ; {
		err := u.attempt(ctx)
		sourceErr := u.source.revoke()
		if err == nil {
			return nil
		}
		if sourceErr != nil {
			return sourceErr
		}
		if u.offset > furthest {
			furthest, retries = u.offset, 0
		}
		if err := u.prepareRetry(ctx, &retries, err); err != nil {
			return u.writeError(u.repo, err)
		}
	}
}

// prepareRetry returns nil if the attempt that failed with err is worth another.
// A new size costs no retry: it is smaller than the last, or undoes a split that did cost one.
func (u *upload) prepareRetry(ctx context.Context, retries *int, err error) error {
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	if u.sent > 0 && u.sizes.adapt(failed, u.sent) {
		logging.Retry(ctx, err.Error(), slog.Int64("chunk", u.sizes.next()))
		u.session = nil
		return nil
	}
	err = u.dropLostSession(err)
	if u.sent > 0 && u.sent < u.blob.Size && transport.KindOf(err) == transport.Refused {
		return fault.Advise(fmt.Errorf("the blob is too large for one request, and its chunks were refused: %w", err),
			"raise the limit on a request's body in front of "+failed.Host)
	}
	if err := u.transport.Backoff(ctx, retries, err); err != nil {
		return err
	}
	if failed.Status == http.StatusTooManyRequests {
		return nil // the session is as it was, and chunks would only be more requests
	}
	if *retries > 1 && u.session != nil {
		u.sizes.split(u.sent, failed.Status == 0 && u.offset == 0)
	}
	u.resync(ctx)
	return nil
}

// dropLostSession makes it a temporary error when the registry has dropped the upload, as after a restart.
func (u *upload) dropLostSession(err error) error {
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok || u.session == nil || failed.Code == nameUnknown {
		return err
	}
	if mayBeLostSession(failed) {
		lost := *failed
		lost.Kind = transport.Temporary
		u.session = nil
		return &lost
	}
	return err
}

func mayBeLostSession(failed *transport.Error) bool {
	return failed.Kind == transport.NotFound || failed.Status == http.StatusRequestedRangeNotSatisfiable ||
		failed.Code == "BLOB_UPLOAD_INVALID" || failed.Code == "DIGEST_INVALID"
}

// resync asks how much of a chunked upload has arrived; if the registry does not say, the upload starts again.
func (u *upload) resync(ctx context.Context) {
	session := u.session
	u.session = nil
	if session == nil || u.offset == 0 {
		return
	}
	resp, err := u.exchange(ctx, request{method: http.MethodGet, repo: u.repo, url: session.String()})
	if err != nil {
		return
	}
	var last int64
	if _, err := fmt.Sscanf(resp.Header.Get("Range"), "0-%d", &last); err != nil || last == 0 || last >= u.source.furthest {
		return
	}
	if next, err := u.transport.Location(resp); err == nil {
		u.session, u.offset = next, last+1
	}
}

func (u *upload) attempt(ctx context.Context) error {
	u.sent = 0
	if u.session == nil {
		if mounted, err := u.open(ctx); mounted || err != nil {
			return err
		}
	}
	u.sent = u.sizes.next()
	if u.offset == 0 && u.sent == u.blob.Size {
		return u.commit(ctx)
	}
	for u.offset < u.blob.Size {
		size := min(u.sent, u.blob.Size-u.offset)
		chunk := u.withBody(http.MethodPatch, *u.session, size)
		chunk.header.Set("Content-Range", fmt.Sprintf("%d-%d", u.offset, u.offset+size-1))
		if err := u.advance(ctx, chunk); err != nil {
			return err
		}
		u.offset += size
	}
	return u.commit(ctx)
}

func (u *upload) open(ctx context.Context) (mounted bool, err error) {
	u.offset = 0
	start := request{method: http.MethodPost, repo: u.repo, path: "blobs/uploads/"}
	if u.from == "" {
		return false, u.advance(ctx, start)
	}
	start.path += "?" + url.Values{"mount": {u.blob.Digest}, "from": {u.from}}.Encode()
	start.from = u.from
	resp, err := u.exchange(ctx, start)
	if err == nil && resp.StatusCode == http.StatusCreated {
		return true, nil
	}
	if err == nil {
		err = u.follow(resp)
	}
	if kind := transport.KindOf(err); kind == 0 || kind == transport.Temporary || kind == transport.RetriesExhausted {
		return false, err
	}
	u.from = "" // some registries refuse a mount with an error, not with an upload
	return u.open(ctx)
}

// advance sends a request whose response names the upload's next URL.
func (u *upload) advance(ctx context.Context, r request) error {
	resp, err := u.exchange(ctx, r)
	if err != nil {
		return err
	}
	return u.follow(resp)
}

func (u *upload) follow(resp *http.Response) error {
	if least, err := strconv.ParseInt(resp.Header.Get("OCI-Chunk-Min-Length"), 10, 64); err == nil {
		u.sizes.least = max(least, minChunk)
	}
	next, err := u.transport.Location(resp)
	if err == nil {
		u.session = next
	}
	return err
}

// commit sends what is left, which is all or nothing, and names the digest.
func (u *upload) commit(ctx context.Context) error {
	to := *u.session
	if to.RawQuery != "" {
		to.RawQuery += "&"
	}
	to.RawQuery += "digest=" + url.QueryEscape(u.blob.Digest)
	_, err := u.exchange(ctx, u.withBody(http.MethodPut, to, u.blob.Size-u.offset))
	return err
}

// withBody is a request with the next size bytes as its body.
func (u *upload) withBody(method string, to url.URL, size int64) request {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	if size > expectOver {
		header.Set("Expect", "100-continue")
	}
	offset := u.offset
	return request{method: method, repo: u.repo, url: to.String(), header: header, size: size,
		body: func() (io.ReadCloser, error) { return u.source.section(offset, size) }}
}
