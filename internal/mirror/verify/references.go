package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalog"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/refs/repoint"
)

// catalog reads the published catalog and its bundles as a cluster would, and
// scans them for references again. It returns those that leave the mirror with a known reason.
func (v *verification) catalog(ctx context.Context) []string {
	configs := filepath.Join(v.Scratch, "configs")
	err := v.Store.ReadConfigs(ctx, v.pub, blobdir.New(filepath.Join(v.Scratch, "blobs")), configs)
	var published *catalog.Catalog
	if err == nil {
		published, err = catalog.Load(ctx, os.DirFS(configs), filepath.Join(v.Scratch, "spool"))
	}
	if err != nil {
		v.failures.Add(fault.New(v.Store.Config.Catalog().String(), nil, explain("the catalog", err)))
		return nil
	}
	verified := map[string]bool{}
	for _, image := range v.pub.Contents() {
		verified[image.Key()] = true
	}
	locked := map[model.BundleID]*model.Bundle{}
	for pkg, b := range v.pub.Bundles() {
		locked[model.BundleID{Package: pkg.Name, Bundle: b.Name}] = b
	}
	var listed []*catalog.Bundle
	for _, name := range published.Names() {
		listed = append(listed, published.Package(name).Bundles...)
	}
	var mu sync.Mutex
	outside := map[string]bool{}
	parallel.Each(ctx, bundle.MaxParallel(), listed, func(entry *catalog.Bundle) {
		scan := bundleScan{verification: v, verified: verified, entry: entry, locked: locked[model.BundleID{Package: entry.Package, Bundle: entry.Name}]}
		if err := scan.run(ctx); err != nil {
			v.failures.Add(fault.New(entry.Image, []string{entry.Name}, err))
		}
		mu.Lock()
		defer mu.Unlock()
		for _, name := range scan.outside {
			outside[name] = true
		}
	})
	return append([]string{}, slices.Sorted(maps.Keys(outside))...)
}

// bundleScan verifies one bundle's references.
type bundleScan struct {
	*verification
	verified map[string]bool // the publication's contents, by Key
	entry    *catalog.Bundle
	locked   *model.Bundle
	outside  []string
}

func (s *bundleScan) run(ctx context.Context) error {
	if s.locked == nil {
		return fault.Advise(errors.New("the catalog lists this bundle, and the lock does not"), mirror.Repair)
	}
	for _, text := range append([]string{s.entry.Image}, s.entry.Related...) {
		if image, err := ref.Parse(text); err == nil {
			s.image(image)
		}
	}
	entry, err := s.entry.Entry()
	if err != nil {
		return err
	}
	objects, err := entry.Manifests()
	if err != nil {
		return err
	}
	content := bundle.FromObjects(objects)
	if s.locked.Digest != "" {
		content, err = s.Store.ReadBundle(ctx, s.locked)
		if err != nil {
			return explain("the bundle", err)
		}
	}
	needs, err := repoint.Bundle{Config: s.Store.Config, Package: s.entry.Package, Name: s.entry.Name, Version: s.entry.Version}.Scan(ctx, content.Files, objects)
	if err != nil {
		return err
	}
	// What a recipe or the config lists is named by its upstream name there, and occurs in no file.
	occurs := func(kind model.Kind, uses []model.Use) bool {
		return kind != model.Partial && slices.ContainsFunc(uses, func(use model.Use) bool { return content.Files[use.File] != nil || use.File == "catalog" })
	}
	for _, need := range needs.Images {
		if occurs(need.Kind, need.Uses) {
			s.image(need.Image)
		}
	}
	for _, need := range needs.Files {
		if occurs(need.Kind, need.Uses) {
			s.file(need.URL)
		}
	}
	return nil
}

func (s *bundleScan) image(image ref.Image) {
	path, inside := strings.CutPrefix(image.Name(), s.pub.PullAs+"/")
	digest := image.Digest
	if digest == "" {
		digest = s.pub.Tags[path+":"+image.ImpliedTag()]
	}
	isCached := func(r model.Reference) bool {
		name := r.Pinned(ref.Prefix{})
		return r.IsCached() && name.Name() == image.Name() && (image.Digest == name.Digest || image.Digest == "" && (image.Tag == "" || image.Tag == name.Tag))
	}
	switch {
	case slices.ContainsFunc(s.locked.References, isCached):
	case inside && s.verified[model.Image{Path: path, Digest: digest}.Key()]:
	case inside && image.Tag == "" && image.Digest == "" && slices.ContainsFunc(s.locked.References, func(r model.Reference) bool { return r.Path == path }):
		// The operator adds the tag.
	case slices.ContainsFunc(s.locked.Unmirrored, func(unmirrored model.Unmirrored) bool { return unmirrored.Source == image }) || s.isReported(image.String()):
		s.outside = append(s.outside, image.String())
	case inside:
		s.fail(image.String(), "it is missing from the publication")
	default:
		s.fail(image.String(), "it is outside the mirror, and the report does not say why")
	}
}

func (s *bundleScan) isReported(name string) bool {
	return slices.ContainsFunc(s.locked.Findings, func(f model.Finding) bool {
		image, err := ref.Parse(f.Value)
		return f.Kind.NeedsAttention() && err == nil && image.String() == name
	})
}

func (s *bundleScan) file(url string) {
	switch {
	case slices.ContainsFunc(s.locked.Downloads, func(d model.Download) bool { return strings.HasSuffix(url, d.ServedAt("")) }):
	case slices.ContainsFunc(s.locked.Unmirrored, func(unmirrored model.Unmirrored) bool { return unmirrored.URL == url }):
		s.outside = append(s.outside, url)
	default:
		s.fail(url, "it is outside the mirror, and the report does not say why")
	}
}

func (s *bundleScan) fail(what, why string) {
	s.failures.Add(fault.New(what, []string{s.entry.Name}, fault.Advise(fmt.Errorf("the bundle names it, but %s", why), "run recatalog run --refresh to rebuild the bundle")))
}
