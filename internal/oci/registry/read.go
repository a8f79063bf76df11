package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/transport"
)

// Schema 1 is accepted so that it can be named as the cause.
const accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, " +
	"application/vnd.docker.distribution.manifest.v1+prettyjws"

func manifestCall(method string, image ref.Image) call {
	return call{method: method, repo: image, path: "manifests/" + image.Identifier(), header: http.Header{"Accept": {accept}}}
}

// Manifest fetches an image's manifest or index, by digest if the image has one, and checks it against that digest.
func (c *Client) Manifest(ctx context.Context, image ref.Image) (manifest *oci.Manifest, err error) {
	err = c.transport.Retry(ctx, func() error {
		raw, _, err := c.fetch(ctx, manifestCall(http.MethodGet, image), "a manifest", oci.MaxManifest)
		if err != nil {
			return err
		}
		if manifest, err = oci.Parse(raw); err != nil {
			return err
		}
		if image.Digest != "" && manifest.Digest != image.Digest {
			altered := refused(image.Host, "check for a proxy or a cache that alters downloads",
				"%s sent a manifest that does not match its digest %s", image.Host, image.Digest)
			altered.Code = transport.CodeCorrupt
			return altered
		}
		return nil
	})
	return manifest, err
}

// fetch reads a whole JSON answer.
func (c *Client) fetch(ctx context.Context, call call, what string, limit int64) ([]byte, *http.Response, error) {
	resp, err := c.do(ctx, call)
	if err != nil {
		return nil, nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, nil, transport.StatusError(resp)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case err != nil:
		return nil, nil, err
	case int64(len(data)) > limit:
		return nil, nil, oci.Invalid(oci.ReportUpstream, "%s sent %s beyond the limit of %d MiB", call.repo.Host, what, limit>>20)
	case json.Valid(data):
		return data, resp, nil
	case transport.IsHTML(resp):
		return nil, nil, transport.PageError(resp, what)
	}
	// Not the image's fault, so it must not count as missing.
	return nil, nil, refused(call.repo.Host, "check that it is a registry, and for a proxy that alters downloads", "%s sent %s that is not JSON", call.repo.Host, what)
}

// Digest asks what a tag names, without spending a pull where the registry allows that.
func (c *Client) Digest(ctx context.Context, image ref.Image) (_ string, err error) {
	defer func() { err = c.hintAtDepth(image, err) }()
	resp, err := c.do(ctx, manifestCall(http.MethodHead, image))
	if err != nil {
		return "", err
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusMethodNotAllowed {
		return "", transport.StatusError(resp)
	}
	transport.Discard(resp)
	if digest := resp.Header.Get("Docker-Content-Digest"); ref.IsDigest(digest) {
		return digest, nil
	}
	manifest, err := c.Manifest(ctx, image)
	if err != nil {
		return "", err
	}
	return manifest.Digest, nil
}

// StatBlob returns nil if the repository holds the blob.
func (c *Client) StatBlob(ctx context.Context, repo ref.Image, digest string) (err error) {
	defer func() { err = c.hintAtDepth(repo, err) }()
	resp, err := c.do(ctx, call{method: http.MethodHead, repo: repo, path: "blobs/" + digest})
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return transport.StatusError(resp)
	}
	transport.Discard(resp)
	return nil
}

// Blob streams a blob, resuming as needed, and checks its digest.
func (c *Client) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) *transport.Download {
	return c.transport.Download(ctx, func(ctx context.Context, header http.Header) (*http.Response, error) {
		return c.do(ctx, call{method: http.MethodGet, repo: repo, path: "blobs/" + blob.Digest, header: header})
	}, blob.Digest, blob.Size)
}

// ReadBlob hands a blob to read, and does so again if its bytes prove to be corrupt.
func (c *Client) ReadBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, read func(io.Reader) error) error {
	for repeat := 0; ; repeat++ {
		download := c.Blob(ctx, repo, blob)
		err := read(download)
		_ = download.Close()
		if !isCorrupt(err) || repeat == maxCorrupt {
			return err
		}
	}
}

// maxCorrupt is how often a corrupt blob is fetched again. It is low, since each time costs the whole blob.
const maxCorrupt = 2

func isCorrupt(err error) bool {
	failed, ok := errors.AsType[*transport.Error](err)
	return ok && failed.Code == transport.CodeCorrupt
}

// BlobBytes reads a blob of at most limit bytes into memory.
func (c *Client) BlobBytes(ctx context.Context, repo ref.Image, blob oci.Descriptor, limit int64) (data []byte, err error) {
	if blob.Size > limit {
		return nil, oci.Invalid(oci.ReportUpstream, "the blob %s has %d bytes, beyond the limit of %d", blob.Digest, blob.Size, limit)
	}
	err = c.ReadBlob(ctx, repo, blob, func(r io.Reader) error {
		data, err = io.ReadAll(r)
		return err
	})
	return data, err
}

// Store keeps blobs on disk, by digest.
type Store interface {
	Has(oci.Descriptor) bool
	Open(digest string) (io.ReadSeekCloser, error)
	Write(func(io.Writer) error) (oci.Descriptor, error)
}

// Fetch downloads a blob into the store, unless it is there.
func (c *Client) Fetch(ctx context.Context, repo ref.Image, blob oci.Descriptor, store Store) error {
	if store.Has(blob) {
		return nil
	}
	return c.ReadBlob(ctx, repo, blob, func(r io.Reader) error {
		_, err := store.Write(func(w io.Writer) error {
			_, err := io.Copy(w, r)
			return err
		})
		return err
	})
}

// TouchBlob asks for a blob's first byte, which shows the hosts that a download passes through.
func (c *Client) TouchBlob(ctx context.Context, repo ref.Image, digest string) error {
	resp, err := c.do(ctx, call{method: http.MethodGet, repo: repo, path: "blobs/" + digest, header: http.Header{"Range": {"bytes=0-0"}}})
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return transport.StatusError(resp)
	}
	return resp.Body.Close()
}

var nextPage = regexp.MustCompile(`<([^>]+)>\s*;\s*rel="?next"?`)

// Tags lists a repository's tags.
func (c *Client) Tags(ctx context.Context, repo ref.Image) ([]string, error) {
	const maxPages = 1000
	var tags []string
	page := call{method: http.MethodGet, repo: repo, path: "tags/list"}
	for range maxPages {
		data, resp, err := c.fetch(ctx, page, "a list of tags", 64<<20)
		if err != nil {
			return nil, err
		}
		var list struct{ Tags []string }
		if err := json.Unmarshal(data, &list); err != nil {
			return nil, fmt.Errorf("the tags of %s: %w", repo.Name(), err)
		}
		tags = append(tags, list.Tags...)
		link := nextPage.FindStringSubmatch(resp.Header.Get("Link"))
		if link == nil {
			return tags, nil
		}
		next, err := resp.Request.URL.Parse(link[1])
		if err != nil {
			return nil, fmt.Errorf("the tags of %s: the link to the next page is malformed", repo.Name())
		}
		page.path = "tags/list?" + next.RawQuery
	}
	return nil, fmt.Errorf("the tags of %s fill more than %d pages", repo.Name(), maxPages)
}
