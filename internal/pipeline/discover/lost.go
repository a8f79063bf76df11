package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/parallel"
)

// lost is what the mirror no longer has of a publication.
type lost struct {
	manifests, signatures map[string]bool // by the image's Key
	tags                  map[string]bool // by "path:tag": gone, or on another image
}

func (l lost) count() int { return len(l.manifests) + len(l.signatures) + len(l.tags) }

// findLost costs the mirror a list of each repository's tags, and a look-up of each tag that a reference relies on alone.
// A blob that is lost below a manifest is for verify to find.
func (s *Stage) findLost(ctx context.Context, pub *model.Publication) (lost, error) {
	m, tags, unpinned := s.Store.Mirror, pub.TagsByImage(), map[string]bool{}
	for r := range pub.References() {
		if r.Unpinned {
			unpinned[r.Path+":"+r.Tag] = true
		}
	}
	l := lost{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	var mu sync.Mutex
	var failures fault.Collector
	parallel.Each(ctx, s.Config.Network.Concurrency, pub.Contents(), func(image model.Image) {
		check := func(set map[string]bool, key string, has bool, err error) {
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures.Add(fault.New(m.Repo(image.Path).Name(), nil, err))
			} else if !has && !l.manifests[image.Key()] {
				logging.From(ctx).Debug("lost from the mirror", "name", key)
				set[key] = true
			}
		}
		for _, digest := range image.Digests() {
			has, err := m.HasTag(ctx, image.Path, ref.KeepTag(digest))
			check(l.manifests, image.Key(), has, err)
		}
		for _, digest := range image.Digests() {
			if s.Store.Verifier != nil {
				has, err := m.HasTag(ctx, image.Path, ref.SignatureTag(digest))
				check(l.signatures, image.Key(), has, err)
			}
		}
		for _, tag := range tags[image.Key()] {
			key := image.Path + ":" + tag
			has, err := m.HasTag(ctx, image.Path, tag)
			if has && unpinned[key] {
				has, err = s.stillNames(ctx, image, tag)
			}
			check(l.tags, key, has, err)
		}
	})
	parallel.Each(ctx, s.Config.Network.Concurrency, pub.Attachments, func(a model.Attachment) {
		for _, tag := range append(model.Convert(a.Image().Digests(), ref.KeepTag), cmp.Or(a.Tag(), ref.KeepTag(a.Digest))) {
			has, err := m.HasTag(ctx, a.Path, tag)
			failures.AddError(err)
			if !has {
				mu.Lock()
				l.manifests[a.Image().Key()] = true
				mu.Unlock()
			}
		}
	})
	return l, failures.Err(ctx)
}

func (s *Stage) stillNames(ctx context.Context, image model.Image, tag string) (bool, error) {
	digest, err := s.Store.Mirror.Resolve(ctx, image.Path, tag)
	if errors.Is(err, store.ErrPolicy) {
		return true, nil
	}
	return digest == image.Digest, err
}

// recoverHistory adds the versions of a published catalog whose lock is lost, so that clusters on them keep an upgrade path.
func (p *placer) recoverHistory(ctx context.Context, digest, scratch string) error {
	path, _ := p.Config.CatalogName()
	configs := filepath.Join(scratch, "configs")
	err := p.Store.ReadConfigs(ctx, &model.Publication{Catalog: model.Catalog{Path: path, Digest: digest}}, blobdir.New(filepath.Join(scratch, "blobs")), configs)
	if err != nil {
		return fmt.Errorf("reading %s: %w", p.Config.Catalog(), err)
	}
	published, err := catalog.Load(ctx, os.DirFS(configs), filepath.Join(scratch, "spool"))
	if err != nil {
		return fmt.Errorf("reading %s: %w", p.Config.Catalog(), err)
	}
	p.previous = p.previous.Clone()
	for _, name := range published.Names() {
		n := slices.IndexFunc(p.previous.Packages, func(pkg model.Package) bool { return pkg.Name == name })
		if n < 0 {
			n = len(p.previous.Packages)
			p.previous.Packages = append(p.previous.Packages, model.Package{Name: name})
		}
		p.previous.Packages[n].History = addReleases(slices.Clone(p.previous.Packages[n].History), published.Package(name))
	}
	return nil
}

func addReleases(history []model.Release, pkg *catalog.Package) []model.Release {
	for _, b := range pkg.Bundles {
		release := model.Release{Name: b.Name, Version: b.Version}
		for _, channel := range pkg.Channels {
			if slices.ContainsFunc(channel.Entries, func(entry model.Entry) bool { return entry.Name == b.Name }) {
				release.Channels = append(release.Channels, channel.Name)
			}
		}
		if !slices.ContainsFunc(history, func(known model.Release) bool { return known.Name == b.Name }) {
			history = append(history, release)
		}
	}
	return history
}
