package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// page is one response of a list of repositories, tags or referrers.
type page struct {
	Repositories []string
	Tags         []string
	Manifests    []oci.Descriptor
	MediaType    types.MediaType

	isIndex bool
}

var nextPage = regexp.MustCompile(`<([^>]+)>\s*;\s*rel="?next"?`)

// list joins all the pages at path.
func (c *Client) list(ctx context.Context, repo ref.Image, path, what string) (all page, err error) {
	const maxPages = 1000
	r := request{method: http.MethodGet, repo: repo, path: path}
	for range maxPages {
		data, resp, err := c.getJSON(ctx, r, "a list of "+what, 64<<20)
		if err != nil {
			return page{}, err
		}
		var one page
		if err := json.Unmarshal(data, &one); err != nil {
			return page{}, fmt.Errorf("the %s of %s: %w", what, repo.Name(), err)
		}
		all.Repositories = append(all.Repositories, one.Repositories...)
		all.Tags = append(all.Tags, one.Tags...)
		all.Manifests = append(all.Manifests, one.Manifests...)
		all.isIndex = one.MediaType.IsIndex() || one.Manifests != nil
		link := nextPage.FindStringSubmatch(resp.Header.Get("Link"))
		if link == nil {
			return all, nil
		}
		next, err := resp.Request.URL.Parse(link[1])
		if err != nil {
			return page{}, fmt.Errorf("the %s of %s: the link to the next page is malformed", what, repo.Name())
		}
		r.path = path + "?" + next.RawQuery
	}
	return page{}, fmt.Errorf("the %s of %s fill more than %d pages", what, repo.Name(), maxPages)
}

// Tags implements store.Source.
func (c *Client) Tags(ctx context.Context, repo ref.Image) ([]string, error) {
	all, err := c.list(ctx, repo, "tags/list", "tags")
	if transport.KindOf(err) == transport.Refused {
		err = store.Classify(err, errors.ErrUnsupported)
	}
	return all.Tags, c.cacheError(repo, err)
}

// Repositories implements store.Searcher.
func (c *Client) Repositories(ctx context.Context, host string) ([]string, error) {
	all, err := c.list(ctx, ref.Image{Host: host}, "_catalog", "repositories")
	return all.Repositories, classify(err)
}

// Referrers implements store.Source. A registry with no referrers API answers 404, 400, 406 or with no index, and the list is then under a tag.
func (c *Client) Referrers(ctx context.Context, image ref.Image) ([]oci.Descriptor, error) {
	all, err := c.list(ctx, image, "referrers/"+image.Digest, "referrers")
	if transport.KindOf(err) == transport.NotFound || transport.KindOf(err) == transport.Refused && statusOf(err) != http.StatusForbidden || err == nil && !all.isIndex {
		return c.taggedReferrers(ctx, image)
	}
	if slices.ContainsFunc(all.Manifests, func(d oci.Descriptor) bool { return !ref.IsDigest(d.Digest) }) {
		return nil, oci.Invalid(oci.ReportUpstream, "the list of referrers has an entry with no sha256 digest")
	}
	return all.Manifests, classify(err)
}

func (c *Client) taggedReferrers(ctx context.Context, subject ref.Image) ([]oci.Descriptor, error) {
	index, err := c.Manifest(ctx, subject.Tagged(ref.ReferrersTag(subject.Digest)))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return index.Manifests, nil
}

// setTaggedReferrer adds a manifest to the list under its subject's tag, or removes it.
func (c *Client) setTaggedReferrer(ctx context.Context, repo ref.Image, manifest *oci.Manifest, listed bool) error {
	c.referrers.Lock()
	defer c.referrers.Unlock()
	subject := repo.At(manifest.Subject.Digest)
	referrers, err := c.taggedReferrers(ctx, subject)
	isIt := func(d oci.Descriptor) bool { return d.Digest == manifest.Digest }
	if err != nil || slices.ContainsFunc(referrers, isIt) == listed {
		return err
	}
	referrers = slices.DeleteFunc(referrers, isIt)
	if listed {
		referrers = append(referrers, manifest.Referrer())
	}
	return c.PutManifest(ctx, repo.Tagged(ref.ReferrersTag(subject.Digest)), oci.Index(types.OCIImageIndex, referrers))
}
