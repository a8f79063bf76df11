package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// Schema 1 is accepted so that it can be named as the cause.
const accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, " +
	"application/vnd.docker.distribution.manifest.v1+prettyjws"

const checkProxy = "check for a proxy or a cache that alters downloads"

func manifestRequest(method string, image ref.Image) request {
	return request{method: method, repo: image, path: "manifests/" + image.Identifier(), header: http.Header{"Accept": {accept}}}
}

// Manifest implements store.Source.
func (c *Client) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	raw, _, err := c.getJSON(ctx, manifestRequest(http.MethodGet, image), "a manifest", oci.MaxManifest)
	if err != nil {
		return nil, c.readError(image, err)
	}
	manifest, err := oci.Parse(raw)
	if err == nil && image.Digest != "" && manifest.Digest != image.Digest {
		err := fmt.Errorf("%s sent a manifest that does not match its digest %s", c.fetched(image).Host, image.Digest)
		return nil, store.Classify(fault.Advise(err, checkProxy), store.ErrCorrupt)
	}
	return manifest, err
}

// getJSON reads a JSON response to its end, and starts again if the body is cut.
func (c *Client) getJSON(ctx context.Context, r request, what string, limit int64) (data []byte, resp *http.Response, err error) {
	err = c.transport.Retry(ctx, func() (err error) {
		resp, err = c.do(ctx, r)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			return transport.StatusError(resp)
		}
		defer resp.Body.Close()
		data, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
		return err
	})
	switch {
	case err != nil:
		return nil, nil, err
	case int64(len(data)) > limit:
		return nil, nil, oci.Invalid(oci.ReportUpstream, "%s sent %s over the limit of %d MiB", r.repo.Host, what, limit>>20)
	case json.Valid(data):
		return data, resp, nil
	case transport.IsHTML(resp):
		return nil, nil, transport.HTMLError(resp, what)
	}
	// Not the image's fault, so it must not count as missing.
	return nil, nil, refused(r.repo.Host, "check that it is a registry, and for a proxy that alters downloads", "%s sent %s that is not JSON", r.repo.Host, what)
}

// Resolve implements store.Source. It prefers HEAD, which Docker Hub does not count as a pull.
func (c *Client) Resolve(ctx context.Context, image ref.Image) (string, error) {
	get := sync.OnceValues(func() (string, error) {
		manifest, err := c.Manifest(ctx, image)
		if err != nil {
			return "", err
		}
		return manifest.Digest, nil
	})
	digest, err := c.headOrGet(headKey{image.Host, "manifests"}, func() (string, error) {
		resp, err := c.exchange(ctx, manifestRequest(http.MethodHead, image))
		if err != nil {
			return "", c.readError(image, err)
		}
		return resp.Header.Get("Docker-Content-Digest"), nil
	}, get)
	// A cache's 500 may stand for a 404, which only a body shows.
	if err == nil && !ref.IsDigest(digest) || statusOf(err) == http.StatusInternalServerError && errors.Is(err, store.ErrUnavailable) && c.isCache(image.Host) {
		digest, err = get()
	}
	return digest, c.hintAtDepth(image, err)
}

// StatBlob implements store.Source.
func (c *Client) StatBlob(ctx context.Context, repo ref.Image, digest string) error {
	_, err := c.headOrGet(headKey{repo.Host, "blobs"}, func() (string, error) {
		_, err := c.exchange(ctx, request{method: http.MethodHead, repo: repo, path: "blobs/" + digest})
		return digest, classify(err)
	}, sync.OnceValues(func() (string, error) { return digest, c.ProbeBlob(ctx, repo, digest) }))
	return c.hintAtDepth(repo, err)
}

// Blob implements store.Source.
func (c *Client) Blob(ctx context.Context, repo ref.Image, blob oci.Descriptor) io.ReadSeekCloser {
	download := c.transport.Download(ctx, func(ctx context.Context, header http.Header) (*http.Response, error) {
		return c.do(ctx, request{method: http.MethodGet, repo: repo, path: "blobs/" + blob.Digest, header: header})
	}, blob.Size)
	return store.Checked(classified{download}, blob, c.fetched(repo).Host, checkProxy)
}

// ProbeBlob requests a blob's first byte, which shows the hosts that a download passes through.
func (c *Client) ProbeBlob(ctx context.Context, repo ref.Image, digest string) error {
	_, err := c.exchange(ctx, request{method: http.MethodGet, repo: repo, path: "blobs/" + digest, header: http.Header{"Range": {"bytes=0-0"}}})
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable { // it is there, and empty
		return nil
	}
	return classify(err)
}

// ProxiedHosts lists the hosts that the proxy must allow: of those that have been contacted,
// with their token services and CDNs, and of those that these downloads would be asked of.
func (c *Client) ProxiedHosts(downloads ...string) []string {
	var addresses []*url.URL
	for _, address := range downloads {
		cached, _ := c.options.Files.For(address)
		if parsed, err := url.Parse(cmp.Or(cached, address)); err == nil {
			addresses = append(addresses, parsed)
		}
	}
	return c.transport.ProxiedHosts(addresses...)
}
