package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// PutManifest implements store.Target.
func (c *Client) PutManifest(ctx context.Context, image ref.Image, m *oci.Manifest) error {
	var resp *http.Response
	err := c.transport.Retry(ctx, func() (err error) {
		resp, err = c.exchange(ctx, request{
			method: http.MethodPut, repo: image, path: "manifests/" + image.Identifier(),
			header: http.Header{"Content-Type": {string(m.MediaType)}},
			size:   int64(len(m.Raw)),
			body:   func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.Raw)), nil },
		})
		return err
	})
	if err != nil {
		return c.writeError(image, err)
	}
	if stored := resp.Header.Get("Docker-Content-Digest"); ref.IsDigest(stored) && stored != m.Digest {
		return refused(image.Host, "turn off the registry's conversion of manifests", "%s stored the manifest %s as %s", image.Host, m.Digest, stored)
	}
	if m.Subject != nil && resp.Header.Get("OCI-Subject") == "" { // the registry has no referrers API
		return c.setTaggedReferrer(ctx, image, m, true)
	}
	return nil
}

// Delete implements store.Target.
func (c *Client) Delete(ctx context.Context, image ref.Image) error {
	manifest, err := c.Manifest(ctx, image)
	if err != nil {
		return err
	}
	err = c.transport.Retry(ctx, func() error {
		_, err := c.exchange(ctx, request{method: http.MethodDelete, repo: image, path: "manifests/" + manifest.Digest})
		return err
	})
	if failed, ok := errors.AsType[*transport.Error](err); ok && (failed.Status == http.StatusMethodNotAllowed || failed.Code == "UNSUPPORTED") {
		err = store.Classify(err, errors.ErrUnsupported)
	}
	if err != nil || manifest.Subject == nil {
		return classify(err)
	}
	return c.setTaggedReferrer(ctx, image, manifest, false)
}
