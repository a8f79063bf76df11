// Package verify checks a publication from the mirror, and from the caches that its bundles name. It never asks upstream.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

// Options says what to verify, and how.
type Options struct {
	Store   publication.Store
	Caches  store.Source
	Meter   *progress.Meter
	Scratch string // a directory for the catalog's files
	Quick   bool   // check that blobs are there, and do not read them

	// Earlier means that later publications may have moved the image tags that this one does not depend on.
	Earlier bool
	// SkipTags leaves the image tags to a caller that is about to set them.
	SkipTags bool
}

type verification struct {
	Options
	pub      *model.Publication
	failures fault.Collector
	read     parallel.Once[string, struct{}]
	present  parallel.Once[string, struct{}]

	manifests, blobs, signatures atomic.Int64
}

// Result counts what was verified.
type Result struct {
	Catalog    string `json:"catalog"`
	Digest     string `json:"digest"`
	Bundles    int    `json:"bundles"`
	Manifests  int64  `json:"manifests"`
	Blobs      int64  `json:"blobs"`
	Files      int    `json:"files"`
	Signatures int64  `json:"signatures"`
	// Those in a repository manager have no signature. Their manifests and blobs count above.
	CachedImages int `json:"cachedImages"`
	CachedFiles  int `json:"cachedFiles"`
	// Outside lists the references that still leave the mirror, all of which the report explains.
	Outside []string `json:"outside"`
}

// Run verifies the current publication. Its error is a fault.List of everything that is missing, unsigned or altered.
func Run(ctx context.Context, o Options) (*Result, error) {
	current, err := o.Store.Current(ctx)
	if err != nil {
		return nil, err
	}
	rollback, err := o.Store.Rollback(ctx, current)
	if err != nil {
		return nil, err
	}
	o.Earlier = current.IsPromoted() || rollback != nil
	return Publication(ctx, o, current)
}

// Publication is Run for any publication of the catalog.
func Publication(ctx context.Context, o Options, current *publication.Locked) (*Result, error) {
	v := &verification{Options: o, pub: current.Publication}
	v.read.KeepErrors, v.present.KeepErrors = true, true
	contents, users := v.pub.Contents(), v.pub.BundlesByImage()
	v.Meter.AddTotal(len(contents))
	parallel.Each(ctx, v.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		defer v.Meter.Done()
		defer v.Meter.Working(image.Path)()
		for _, digest := range image.Digests() {
			for _, err := range v.manifest(ctx, image.Path, digest) {
				v.failures.Add(fault.New(v.Store.Mirror.Repo(image.Path).At(digest).String(), users[image.Key()], err))
			}
		}
	})
	if current.Recovered {
		v.failures.Add(fault.New(o.Store.Config.Catalog().String(), nil, fault.Advise(errors.New("its lock's tag is missing"), "run recatalog run, which writes it again")))
	}
	parallel.Each(ctx, v.Store.Config.Network.Concurrency, v.pub.Attachments, func(a model.Attachment) {
		for _, err := range v.attachment(ctx, a) {
			v.failures.Add(fault.New(v.Store.Mirror.Repo(a.Path).At(a.Subject).String(), nil, err))
		}
	})
	v.tags(ctx)
	cachedImages, cachedFiles := v.cache(ctx)
	outside := v.catalog(ctx)
	return &Result{Catalog: v.Store.Config.Catalog().String(), Digest: v.pub.Catalog.Digest, Bundles: v.pub.Count().Bundles, Files: len(v.pub.Files),
		Manifests: v.manifests.Load(), Blobs: v.blobs.Load(), Signatures: v.signatures.Load(), CachedImages: cachedImages, CachedFiles: cachedFiles, Outside: outside}, v.failures.Err(ctx)
}

// explain describes a failed read of something that must be there.
func explain(what string, err error) error {
	switch {
	case mirror.IsAbsent(err):
		return fault.Advise(fmt.Errorf("%s is missing", what), mirror.Repair)
	case errors.Is(err, store.ErrCorrupt) || errors.Is(err, oci.ErrInvalid):
		return fault.Advise(fmt.Errorf("%s is altered: %w", what, err), "delete it from the registry's storage, then "+mirror.Repair)
	}
	return fmt.Errorf("%s cannot be read: %w", what, err)
}

// content checks a manifest and its blobs. The manifest is nil if it cannot be read.
func (v *verification) content(ctx context.Context, path, digest string) (manifest *oci.Manifest, problems []error) {
	manifest, err := v.Store.Mirror.Manifest(ctx, path, digest)
	if err != nil {
		return nil, []error{explain("the manifest", err)}
	}
	v.manifests.Add(1)
	for _, blob := range manifest.Blobs() {
		if err := v.blob(ctx, v.Store.Mirror.Source(), v.Store.Mirror.Repo(path), blob); err != nil {
			problems = append(problems, explain("the blob "+blob.Digest, err))
		}
	}
	return manifest, problems
}

// attachment checks that it is there and shows from its subject, but not who has signed it.
func (v *verification) attachment(ctx context.Context, a model.Attachment) (problems []error) {
	var manifest *oci.Manifest
	for _, digest := range a.Image().Digests() {
		var found []error
		manifest, found = v.content(ctx, a.Path, digest)
		problems = append(problems, model.Convert(found, func(err error) error { return fmt.Errorf("its attachment %s: %w", digest, err) })...)
	}
	if manifest == nil {
		return problems
	}
	var shown []oci.Descriptor
	var err error
	isShown := false
	if a.Tag() == "" {
		shown, err = v.Store.Mirror.Referrers(ctx, a.Path, a.Subject)
		isShown = slices.ContainsFunc(shown, func(d oci.Descriptor) bool { return d.Digest == a.Digest })
	} else {
		shown, err = v.Store.Mirror.Layers(ctx, a.Path, a.Tag())
		isShown = a.Kind == model.SBOM && len(shown) > 0 || !slices.ContainsFunc(manifest.Layers, func(l oci.Descriptor) bool { return !mirror.HasLayer(shown, l) })
	}
	if err == nil && !isShown {
		err = store.ErrNotFound
	}
	if err != nil {
		problems = append(problems, explain("the link to its attachment "+a.Digest, err))
	}
	return problems
}

func (v *verification) manifest(ctx context.Context, path, digest string) []error {
	manifest, problems := v.content(ctx, path, digest)
	if manifest == nil || v.Store.Verifier == nil {
		return problems
	}
	switch _, err := v.Store.Verifier.Verify(ctx, signature.Subject{Path: path, Digest: digest}); {
	case errors.Is(err, signature.ErrUnsigned):
		problems = append(problems, fault.Advise(fmt.Errorf("the manifest is unsigned: %w", err), mirror.Repair))
	case err != nil:
		problems = append(problems, explain("its signature", err))
	default:
		v.signatures.Add(1)
	}
	return problems
}

// blob checks that each repository has a blob, and reads it from each host's first that has it.
func (v *verification) blob(ctx context.Context, source store.Source, repo ref.Image, blob oci.Descriptor) error {
	err := v.present.Run(ctx, repo.At(blob.Digest).String(), func() error { return source.StatBlob(ctx, repo, blob.Digest) })
	if err != nil {
		return err
	}
	return v.read.Run(ctx, repo.Host+"@"+blob.Digest, func() error {
		v.blobs.Add(1)
		if v.Quick {
			return nil
		}
		return store.ReadBlob(ctx, source, repo, blob, func(r io.Reader) error {
			n, err := io.Copy(io.Discard, r)
			v.Meter.AddBytes(int(n))
			return err
		})
	})
}

// tags checks the tags that references rely on: those that carry no digest pull whatever the tag names.
func (v *verification) tags(ctx context.Context) {
	wanted := v.pub.NamedTags()
	maps.DeleteFunc(wanted, func(_ string, tag model.NamedTag) bool { return v.SkipTags || v.Earlier && !tag.Unpinned })
	m := v.Store.Mirror
	parallel.Each(ctx, v.Store.Config.Network.Concurrency, slices.Collect(maps.Keys(wanted)), func(key string) {
		path, tag, _ := strings.Cut(key, ":")
		digest, err := m.Resolve(ctx, path, tag)
		if err == nil && digest == "" {
			err = fault.Advise(errors.New("the tag is missing"), mirror.Repair)
		} else if err == nil && digest != wanted[key].Digest {
			err = fault.Advise(fmt.Errorf("the tag is altered: it names %s, not %s", digest, wanted[key].Digest), mirror.Repair)
		}
		if err != nil {
			v.failures.Add(fault.New(m.Repo(path).Tagged(tag).String(), nil, err))
		}
	})
}
