package discover

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/olm/original"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
)

var _ resolve.Stored = (*placer)(nil)

func (p *placer) IsUpToDate(entry *catalog.Bundle, published *model.Bundle) bool {
	return !p.lost.manifests[published.Image().Key()] && published.InputHash == p.inputHash(entry, published)
}

// inputHash covers everything besides its image that affects a rebuilt bundle. The rules for images
// count only by what they do to its own, so that a new rule rebuilds no other.
// Locks store it, so any change to its text rebuilds every user's bundles.
func (p *placer) inputHash(entry *catalog.Bundle, b *model.Bundle) string {
	c, layout := p.Config, p.mirror.Layout
	var named []ref.Image
	for _, reference := range b.References {
		named = append(named, reference.Source)
	}
	for _, unmirrored := range b.Unmirrored {
		named = append(named, unmirrored.Source)
	}
	parts := []string{hex.EncodeToString(entry.Sum[:]), layout.PullAs.String(), layout.BundlePath(entry.Package), fmt.Sprint(layout.MaxDepth),
		string(c.Images.Pin), strings.Join(c.Images.Platforms, ","), c.Cluster.PullSecret, c.Package(entry.Package).RecipeHash()}
	for _, image := range named {
		if image != (ref.Image{}) {
			fetched := c.Images.Fetched(image)
			parts = append(parts, fmt.Sprint(c.Images.Ignores(image), fetched)+c.ImageCache(fetched.Host).String())
		}
	}
	if !c.Images.Inspect {
		parts = append(parts, "not inspected")
	}
	if len(b.Downloads) > 0 {
		parts = append(parts, c.Files.BaseURL)
	}
	for _, download := range b.Downloads {
		if cacheURL := c.FileCache(download.URL); cacheURL != "" {
			parts = append(parts, cacheURL)
		}
	}
	return ref.Digest([]byte(strings.Join(parts, "\n")))
}

func (p *placer) HasBundle(ctx context.Context, published *model.Bundle) bool {
	if !p.hasSameName() {
		return false
	}
	digest, err := p.mirror.Resolve(ctx, published.Path, published.Digest)
	return digest != "" || errors.Is(err, store.ErrPolicy)
}

func (p *placer) IsInPlace(published model.Reference) bool {
	cache := p.Config.ImageCache(published.Upstream.Host)
	return published.Cache == cache && published.Path == p.pathOf(published.Upstream, cache)
}

func (p *placer) IsLost(published model.Image) bool { return p.lost.manifests[published.Key()] }

func (p *placer) ReadEntries(ctx context.Context, published *model.Package) ([]byte, error) {
	image := published.OriginalsImage()
	if image.Digest == "" {
		return nil, store.ErrNotFound
	}
	return original.ReadEntries(ctx, p.mirror.Source(), p.mirror.Repo(image.Path).At(image.Digest))
}

func (p *placer) ReadOriginal(ctx context.Context, published *model.Bundle, into *blobdir.Dir) error {
	blob := oci.Descriptor{Digest: published.Original.Digest, Size: published.Original.Size}
	return store.ReadBlob(ctx, p.mirror.Source(), p.mirror.Repo(published.Path), blob, func(r io.Reader) error { return original.Unpack(ctx, r, into) })
}

// Locate takes a tag only from the signed lock: anyone who can push could have set the mirror's own.
func (p *placer) Locate(wanted model.Reference) (store.Source, ref.Image) {
	if wanted.Path == "" || wanted.IsCached() {
		wanted.Path = p.mirror.Layout.ImagePath(wanted.Upstream)
		wanted.Digest = cmp.Or(wanted.Upstream.Digest, p.previous.Tags[wanted.Path+":"+wanted.Upstream.Tag])
	}
	return p.mirror.Source(), p.mirror.Repo(wanted.Path).At(wanted.Digest)
}

// MayHaveManifest costs one list of tags for each repository, which copy needs too. Without a list, only a limited pull is worth a guess.
func (p *placer) MayHaveManifest(ctx context.Context, upstream ref.Image) bool {
	if p.Config.ImageCache(upstream.Host) != (ref.Prefix{}) {
		return false
	}
	tags, err := p.mirror.CachedTags(ctx, p.mirror.Layout.ImagePath(upstream))
	return err == nil && (tags[ref.KeepTag(upstream.Digest)] || tags == nil && upstream.HasPullLimit())
}

func (p *placer) FindBlob(ctx context.Context, image *resolve.Image, digest string) (store.Source, ref.Image, error) {
	placed := p.placeImage(image)
	switch {
	case image.IsCached():
		return nil, ref.Image{}, nil
	case image.Reused:
	case image.FromStored:
		return p.mirror.Source(), image.From, nil
	case p.Copy != nil:
		copied, err := p.Copy(ctx, placed)
		return copied, p.mirror.Repo(placed.Path), err
	default:
		p.mirror.AddMountHint(digest, placed.Path)
		placed.Path, _ = p.mirror.FindBlob(ctx, digest, "") // on any doubt it is fetched
		if placed.Path == "" {
			return nil, ref.Image{}, nil
		}
	}
	return p.mirror.Source(), p.mirror.Repo(placed.Path), nil
}

func (p *placer) HasFile(ctx context.Context, published model.File) (bool, error) {
	path := published.Image().Path
	has, err := p.mirror.HasManifest(ctx, path, published.Artifact)
	if has && p.Refresh {
		has, err = p.mirror.HasBlob(ctx, path, artifact.Blob(published).Digest)
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", p.mirror.Repo(path), err)
	}
	return has, nil
}

func (p *placer) HasBlob(ctx context.Context, digest string) bool {
	has, _ := p.blobs.Do(ctx, digest, func() (bool, error) {
		catalogPath, _ := p.Config.CatalogName()
		p.mirror.AddMountHint(digest, catalogPath) // the lock's hints are only for images
		p.mirror.AddMountHint(digest, ref.FilesPath)
		path, err := p.mirror.FindBlob(ctx, digest, "")
		return path != "" && err == nil, nil
	})
	return has
}

func (p *placer) ReadConfigs(ctx context.Context, blobs *blobdir.Dir, dir string) error {
	return p.Store.ReadConfigs(ctx, p.previous, blobs, dir)
}
