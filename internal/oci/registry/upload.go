package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/transport"
)

// Sizes of an upload's requests, in bytes.
const (
	firstChunk = 16 << 20 // after a whole blob has failed
	leastChunk = 64 << 10
	askFirst   = 8 << 20 // a larger body waits for 100 Continue, so that a refusal wastes no download
)

// upload is one blob on its way into a repository. A blob goes in one request
// while that works, and in chunks once it has not.
type upload struct {
	*Client
	repo    ref.Image
	blob    oci.Descriptor
	source  *lender
	from    string
	chunk   int64
	session *url.URL // nil until the registry has opened one
	offset  int64    // what the registry has taken
}

// PutBlob streams a blob into repo. If from names a repository of the same
// registry, it asks for a mount first, and leaves source unread if it gets one.
func (c *Client) PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, source io.ReadSeeker, from string) error {
	u := &upload{Client: c, repo: repo, blob: blob, source: &lender{source: source}, from: from}
	defer func() { _ = u.source.recall() }() // each attempt has read its error
	var furthest int64
	for repeat, corrupt := 0, 0; ; {
		err := u.attempt(ctx)
		if err == nil {
			return nil
		}
		if cause := u.source.recall(); cause != nil {
			if corrupt++; !isCorrupt(cause) || corrupt > maxCorrupt {
				return cause
			}
			u.session = nil
			continue
		}
		if u.offset > furthest {
			furthest, repeat = u.offset, 0
		}
		if transport.KindOf(err) != transport.TooLarge || !u.shrink() {
			if err := c.transport.Backoff(ctx, &repeat, u.lostSession(err)); err != nil {
				return c.explainWrite(repo, err)
			}
			if repeat > 1 {
				u.afterFaults(err)
			}
		}
		u.resync(ctx)
	}
}

func (u *upload) bodyLimit() int64 {
	limit := u.blob.Size
	for _, known := range []int64{u.chunk, u.Client.chunk.Load()} {
		if known > 0 {
			limit = min(limit, known)
		}
	}
	return limit
}

// shrink halves the request that the registry found too large, for every later upload too.
func (u *upload) shrink() bool {
	if u.source.size <= leastChunk {
		return false
	}
	size := int64(firstChunk)
	for size >= u.source.size {
		size /= 2
	}
	if known := u.Client.chunk.Load(); known == 0 || size < known {
		u.Client.chunk.Store(size)
	}
	return true
}

// afterFaults turns to chunks, which can be resumed, and which pass a gateway that cuts off large bodies without a word.
func (u *upload) afterFaults(err error) {
	failed, _ := errors.AsType[*transport.Error](err)
	if u.session == nil || failed == nil {
		return
	}
	if u.chunk == 0 {
		u.chunk = firstChunk
	}
	if failed.Status == 0 && u.offset == 0 && u.source.size > 4*leastChunk {
		u.chunk = min(u.chunk, u.source.size/4)
	}
}

// lostSession makes it a passing fault when the registry has dropped the upload, as after a restart.
func (u *upload) lostSession(err error) error {
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok || u.session == nil || failed.Code == CodeNoRepository {
		return err
	}
	if failed.Kind == transport.NotFound || failed.Status == http.StatusRequestedRangeNotSatisfiable ||
		failed.Code == "BLOB_UPLOAD_INVALID" || failed.Code == "DIGEST_INVALID" {
		lost := *failed
		lost.Kind, u.session = transport.Temporary, nil
		return &lost
	}
	return err
}

// resync asks how much of a chunked upload has arrived; if that is not to be had, the upload starts again.
func (u *upload) resync(ctx context.Context) {
	session := u.session
	u.session = nil
	if session == nil || u.offset == 0 {
		return
	}
	resp, err := u.do(ctx, call{method: http.MethodGet, repo: u.repo, url: session.String()})
	if err != nil {
		return
	}
	transport.Discard(resp)
	var last int64
	if _, err := fmt.Sscanf(resp.Header.Get("Range"), "0-%d", &last); err != nil || resp.StatusCode/100 != 2 || last == 0 || last >= u.source.furthest {
		return
	}
	if next, err := u.transport.Location(resp); err == nil {
		u.session, u.offset = next, last+1
	}
}

func (u *upload) attempt(ctx context.Context) error {
	if u.session == nil {
		if mounted, err := u.open(ctx); mounted || err != nil {
			return err
		}
	}
	if u.offset == 0 && u.bodyLimit() == u.blob.Size {
		return u.commit(ctx)
	}
	for u.offset < u.blob.Size {
		size := min(u.bodyLimit(), u.blob.Size-u.offset)
		chunk := u.carry(http.MethodPatch, *u.session, size)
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
	start := call{method: http.MethodPost, repo: u.repo, path: "blobs/uploads/"}
	if u.from == "" {
		return false, u.advance(ctx, start)
	}
	start.path += "?" + url.Values{"mount": {u.blob.Digest}, "from": {u.from}}.Encode()
	start.from = u.from
	resp, err := u.do(ctx, start)
	if err == nil && resp.StatusCode == http.StatusCreated {
		transport.Discard(resp)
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

// advance sends a call whose answer names the upload's next address.
func (u *upload) advance(ctx context.Context, call call) error {
	resp, err := u.do(ctx, call)
	if err != nil {
		return err
	}
	return u.follow(resp)
}

func (u *upload) follow(resp *http.Response) error {
	if resp.StatusCode/100 != 2 {
		return transport.StatusError(resp)
	}
	transport.Discard(resp)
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
	resp, err := u.do(ctx, u.carry(http.MethodPut, to, u.blob.Size-u.offset))
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return transport.StatusError(resp)
	}
	transport.Discard(resp)
	return nil
}

// carry is a call with the next size bytes as its body.
func (u *upload) carry(method string, to url.URL, size int64) call {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	if size > askFirst {
		header.Set("Expect", "100-continue")
	}
	offset := u.offset
	return call{method: method, repo: u.repo, url: to.String(), header: header, size: size,
		body: func() (io.ReadCloser, error) { return u.source.lend(offset, size) }}
}
