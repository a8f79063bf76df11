package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
)

const (
	checkCache = "check the cache's log, and that it can reach upstream; if upstream has removed it, name a replacement under images.substitute, or choose other versions"
	refresh    = "run recatalog run --refresh to accept what the cache serves now"
)

// cache asks for all that bundles name in a repository manager, and returns how many images and files that is.
func (v *verification) cache(ctx context.Context) (images, files int) {
	users := v.pub.BundlesByImage()
	var jobs []func()
	check := func(name string, bundles []string, find func() error) {
		jobs = append(jobs, func() {
			defer v.Meter.Done()
			if err := find(); err != nil {
				v.failures.Add(fault.New(name, bundles, err))
			}
		})
	}
	for _, image := range v.pub.Images {
		if name := image.Cache.Join(image.Path).At(image.Digest); image.IsCached() {
			images++
			check(name.String(), users[image.Key()], func() error { return v.cachedImage(ctx, name, image.Platforms, 0) })
		}
	}
	tags := map[ref.Image]string{} // by name, tag and digest, the image's Key
	for r := range v.pub.References() {
		if r.FollowsTag() {
			tags[r.Pinned(ref.Prefix{})] = r.Image().Key()
		}
	}
	for name, key := range tags {
		check(name.Tagged(name.Tag).String(), users[key], func() error { return v.cachedTag(ctx, name) })
	}
	downloads := map[model.File]bool{}
	for _, bundle := range v.pub.Bundles() {
		for _, d := range bundle.Downloads {
			if d.IsCached() {
				downloads[d.File] = true
			}
		}
	}
	for _, file := range slices.Collect(maps.Keys(downloads)) {
		check(artifact.Redact(file.CacheURL), users[file.Image().Key()], func() error { return v.cachedFile(ctx, file) })
	}
	v.Meter.AddTotal(len(jobs))
	parallel.Run(ctx, v.Store.Config.Network.Concurrency, jobs)
	return images, len(downloads)
}

func explainCached(what string, err error) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return fault.Advise(fmt.Errorf("the cache no longer serves %s", what), checkCache)
	case errors.Is(err, store.ErrCorrupt) || errors.Is(err, oci.ErrInvalid):
		return fault.Advise(fmt.Errorf("%s is altered: %w", what, err), "delete it from the cache, so that it is fetched again")
	}
	return fmt.Errorf("%s cannot be read from the cache: %w", what, err)
}

// cachedImage checks what a node pulls: the wanted platforms, without their attestations.
func (v *verification) cachedImage(ctx context.Context, name ref.Image, platforms []string, depth int) error {
	manifest, err := v.Caches.Manifest(ctx, name)
	if err == nil {
		manifest, err = manifest.Filter(platforms)
	}
	if err != nil {
		return explainCached("the manifest "+name.Digest, err)
	}
	v.manifests.Add(1)
	for _, blob := range manifest.Blobs() {
		if err := v.blob(ctx, v.Caches, name.At(""), blob); err != nil {
			return explainCached("the blob "+blob.Digest, err)
		}
	}
	for _, child := range manifest.Manifests {
		if child.IsAttestation() || depth == oci.MaxNesting {
			continue
		}
		if err := v.cachedImage(ctx, name.At(child.Digest), nil, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) cachedTag(ctx context.Context, name ref.Image) error {
	digest, err := v.Caches.Resolve(ctx, name.Tagged(name.Tag))
	if err != nil {
		return explainCached("the tag", err)
	}
	if digest != name.Digest {
		return fault.Advise(fmt.Errorf("it is pulled by its tag, which in the cache now names %s, not %s", digest, name.Digest), refresh)
	}
	return nil
}

func (v *verification) cachedFile(ctx context.Context, file model.File) error {
	body, err := v.Caches.File(ctx, file.CacheURL)
	if errors.Is(err, store.ErrNotFound) {
		return fault.Advise(errors.New("the cache no longer serves the file"), "check the cache's log, and that it can reach upstream")
	} else if err != nil {
		return explainCached("the file", err)
	}
	defer body.Close()
	if body.NeedsLogin && !file.NeedsLogin {
		return fault.Advise(errors.New("the cache now wants credentials for it, and an operator cannot log in"), "allow anonymous reads of that repository, or set files.copy to true")
	}
	if v.Quick {
		return nil
	}
	digester := oci.NewDigester()
	if err := artifact.Copy(digester, body, true); err != nil {
		return explainCached("the file", err)
	}
	if got := ref.Hex(digester.Descriptor().Digest); got != file.SHA256 {
		return fault.Advise(fmt.Errorf("the cache now serves a file with the checksum %s, not %s", got, file.SHA256), refresh)
	}
	return nil
}
