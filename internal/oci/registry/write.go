package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/transport"
)

// PutManifest stores a manifest under the image's tag.
func (c *Client) PutManifest(ctx context.Context, image ref.Image, m *oci.Manifest) error {
	err := c.transport.Retry(ctx, func() error {
		resp, err := c.do(ctx, call{
			method: http.MethodPut, repo: image, path: "manifests/" + image.Identifier(),
			header: http.Header{"Content-Type": {string(m.MediaType)}},
			size:   int64(len(m.Raw)),
			body:   func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.Raw)), nil },
		})
		if err != nil {
			return err
		}
		if resp.StatusCode/100 != 2 {
			return transport.StatusError(resp)
		}
		transport.Discard(resp)
		if stored := resp.Header.Get("Docker-Content-Digest"); ref.IsDigest(stored) && stored != m.Digest {
			return refused(image.Host, "turn off the registry's conversion of manifests", "%s stored the manifest %s as %s", image.Host, m.Digest, stored)
		}
		return nil
	})
	return c.explainWrite(image, err)
}

// CodeNoRepository is a registry's word for a repository that it will not create on push.
const CodeNoRepository = "NAME_UNKNOWN"

// explainWrite gives the known quirks of registries their cure.
func (c *Client) explainWrite(image ref.Image, err error) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok || cause.Code != CodeNoRepository {
		return c.hintAtDepth(image, err)
	}
	failed := *cause // others may hold the same error
	c.createsNone.Store(true)
	failed.Cause = fmt.Sprintf("the mirror has no repository %s: %s", image.Path, failed.Cause)
	failed.Next = "create it first"
	return &failed
}

// CreatesNoRepositories says whether a push has been refused because its repository did not exist.
func (c *Client) CreatesNoRepositories() bool { return c.createsNone.Load() }

// hintAtDepth names the likely cause when the mirror refuses a deep path, which registries do with a bare 400 or 401.
func (c *Client) hintAtDepth(image ref.Image, err error) error {
	cause, ok := errors.AsType[*transport.Error](err)
	if !ok || !c.options.Mirror || strings.Count(image.Path, "/") < 2 {
		return err
	}
	if cause.Status != http.StatusUnauthorized && cause.Status != http.StatusForbidden &&
		(cause.Status != http.StatusBadRequest || cause.Code != "" && cause.Code != "NAME_INVALID") {
		return err
	}
	failed := *cause
	failed.Next += "; a registry that limits the depth of paths answers so too, and needs destination.maxDepth"
	return &failed
}
