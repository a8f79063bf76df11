package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// Remote implements store.Remote.
func (*Client) Remote() {}

// PutManifest implements store.Target.
func (c *Client) PutManifest(ctx context.Context, image ref.Image, m *oci.Manifest) error {
	var resp *http.Response
	tries := 0
	err := c.transport.Retry(ctx, func() (err error) {
		tries++
		resp, err = c.exchange(ctx, request{
			method: http.MethodPut, repo: image, path: "manifests/" + image.Identifier(),
			header: http.Header{"Content-Type": {string(m.MediaType)}},
			size:   int64(len(m.Raw)),
			body:   func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.Raw)), nil },
		})
		if tries > 1 {
			return explainRefusal(m, err) // which ends the retries
		}
		return err
	})
	if err != nil {
		err = c.writeError(image, explainRefusal(m, err))
		if refusesManifest(m, err) {
			return store.Classify(err, store.ErrRefused)
		}
		return err
	}
	if stored := resp.Header.Get("Docker-Content-Digest"); ref.IsDigest(stored) && stored != m.Digest {
		return refused(image.Host, "turn off the registry's conversion of manifests", "%s stored the manifest %s as %s", image.Host, m.Digest, stored)
	}
	if m.Subject != nil && resp.Header.Get("OCI-Subject") == "" { // the registry has no referrers API
		return c.setTaggedReferrer(ctx, image, m, true)
	}
	return nil
}

// refusesManifest says whether the registry objects to the manifest itself, and not to its name or to who sends it.
func refusesManifest(m *oci.Manifest, err error) bool {
	failed, ok := errors.AsType[*transport.Error](err)
	return ok && (failed.Status == http.StatusUnsupportedMediaType || failed.Code == "MANIFEST_INVALID" ||
		failed.Status == http.StatusBadRequest && failed.Code == "UNSUPPORTED" || refusesForeignLayers(m, failed))
}

func refusesForeignLayers(m *oci.Manifest, failed *transport.Error) bool {
	// distribution answers 500 for a layer's URL that its settings do not allow.
	invalid := failed.Status == http.StatusBadRequest && failed.Code != "NAME_INVALID" ||
		failed.Status == http.StatusInternalServerError && failed.Code != "" ||
		strings.HasPrefix(failed.Code, "MANIFEST_") || failed.Code == "BLOB_UNKNOWN"
	return invalid && slices.ContainsFunc(m.Layers, oci.Descriptor.IsForeign)
}

// explainRefusal adds the fix where a registry is known to refuse such a manifest.
func explainRefusal(m *oci.Manifest, err error) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	failed := *cause
	switch {
	case failed.Status == http.StatusUnsupportedMediaType && strings.Contains(string(m.MediaType), types.DockerVendorPrefix):
		failed.Next = `have the registry take Docker's media types; for zot, set http.compat: ["docker2s2"]`
	case refusesForeignLayers(m, cause):
		failed.Kind = transport.Refused
		failed.Next = "the manifest has foreign layers, which many registries refuse: " +
			"leave its Windows platforms out with images.platforms, or have the registry allow their URLs"
	default:
		return err
	}
	return &failed
}

// Delete implements store.Target.
func (c *Client) Delete(ctx context.Context, image ref.Image) error {
	manifest, err := c.Manifest(ctx, image)
	if errors.Is(err, store.ErrPolicy) { // Harbor has the referrers API, so its subject does not matter
		manifest = &oci.Manifest{Digest: image.Digest}
	} else if err != nil {
		return err
	}
	err = c.transport.Retry(ctx, func() error {
		_, err := c.exchange(ctx, request{method: http.MethodDelete, repo: image, path: "manifests/" + manifest.Digest})
		return err
	})
	if failed, ok := errors.AsType[*transport.Error](err); ok && (failed.Status == http.StatusMethodNotAllowed || failed.Status == http.StatusNotAcceptable || failed.Code == "UNSUPPORTED") {
		err = store.Classify(err, errors.ErrUnsupported)
	}
	if err != nil || manifest.Subject == nil {
		return classify(err)
	}
	return c.setTaggedReferrer(ctx, image, manifest, false)
}
