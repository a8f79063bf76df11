// Package audit checks a publication from the mirror alone.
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
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
	"github.com/recatalog/recatalog/internal/transport"
)

// Audit is one walk through a publication.
type Audit struct {
	Store   publication.Store
	Meter   *progress.Meter
	Scratch string // a folder for the catalog's files
	Quick   bool   // ask whether blobs are there, and do not read them

	lock     *model.Publication
	failures fault.Collector
	read     parallel.Once[string, struct{}]
	present  parallel.Once[string, struct{}]

	manifests, blobs, signatures atomic.Int64
}

// Result counts what was found in order.
type Result struct {
	Catalog    string `json:"catalog"`
	Digest     string `json:"digest"`
	Bundles    int    `json:"bundles"`
	Manifests  int64  `json:"manifests"`
	Blobs      int64  `json:"blobs"`
	Files      int    `json:"files"`
	Signatures int64  `json:"signatures"`
	// Outside lists the references that still leave the mirror, all of which the report explains.
	Outside []string `json:"outside"`
}

// Run's error is a fault.List of everything that is missing, unsigned or altered.
func (a *Audit) Run(ctx context.Context) (*Result, error) {
	current, err := a.Store.Current(ctx)
	if err != nil {
		return nil, err
	}
	a.lock, a.read.KeepErrors, a.present.KeepErrors = current.Lock, true, true
	contents, users := a.lock.Contents(), a.lock.BundlesByImage()
	a.Meter.Expect(len(contents))
	parallel.Each(ctx, a.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		defer a.Meter.Done()
		for _, digest := range image.Digests() {
			for _, err := range a.manifest(ctx, image.Path, digest) {
				a.failures.Add(fault.New(a.Store.Mirror.Repo(image.Path).At(digest).String(), users[image.Key()], err))
			}
		}
	})
	a.tags(ctx)
	outside := a.catalog(ctx)
	return &Result{Catalog: a.Store.Config.Catalog().String(), Digest: a.lock.Catalog.Digest, Bundles: a.lock.Count().Bundles, Files: len(a.lock.Files),
		Manifests: a.manifests.Load(), Blobs: a.blobs.Load(), Signatures: a.signatures.Load(), Outside: outside}, a.failures.Err(ctx)
}

// judge words a failed read of something that must be there.
func judge(what string, err error) error {
	failed, _ := errors.AsType[*transport.Error](err)
	switch {
	case mirror.IsAbsent(err):
		return fault.Advise(fmt.Errorf("%s is missing", what), mirror.Repair)
	case failed == nil && errors.Is(err, oci.ErrInvalid) || failed != nil && failed.Code == transport.CodeCorrupt:
		return fault.Advise(fmt.Errorf("%s is altered: %w", what, err), "delete it from the registry's storage, then "+mirror.Repair)
	}
	return fmt.Errorf("%s cannot be read: %w", what, err)
}

func (a *Audit) manifest(ctx context.Context, path, digest string) (problems []error) {
	manifest, err := a.Store.Mirror.Manifest(ctx, path, digest)
	if err != nil {
		return []error{judge("the manifest", err)}
	}
	a.manifests.Add(1)
	for _, blob := range manifest.Blobs() {
		if err := a.blob(ctx, path, blob); err != nil {
			problems = append(problems, judge("the blob "+blob.Digest, err))
		}
	}
	if a.Store.Notary == nil {
		return problems
	}
	switch _, err := a.Store.Notary.Verify(ctx, signature.Subject{Path: path, Digest: digest}); {
	case errors.Is(err, signature.ErrUnsigned):
		problems = append(problems, fault.Advise(fmt.Errorf("it is unsigned: %w", err), mirror.Repair))
	case err != nil:
		problems = append(problems, judge("its signature", err))
	default:
		a.signatures.Add(1)
	}
	return problems
}

// blob asks each repository for a blob, and reads it from the first that has it.
func (a *Audit) blob(ctx context.Context, path string, blob oci.Descriptor) error {
	m := a.Store.Mirror
	err := a.present.Run(ctx, path+"@"+blob.Digest, func() error { return m.Client.StatBlob(ctx, m.Repo(path), blob.Digest) })
	if err != nil {
		return err
	}
	return a.read.Run(ctx, blob.Digest, func() error {
		if a.blobs.Add(1); a.Quick {
			return nil
		}
		return m.Client.ReadBlob(ctx, m.Repo(path), blob, func(r io.Reader) error {
			n, err := io.Copy(io.Discard, r)
			a.Meter.Moved(int(n))
			return err
		})
	})
}

// tags checks the tags that references rely on: those that carry no digest pull whatever the tag names.
func (a *Audit) tags(ctx context.Context) {
	wanted := map[string]string{}
	for reference := range a.lock.References() {
		if key := reference.Path + ":" + reference.Tag; a.lock.Tags[key] == reference.Digest {
			wanted[key] = reference.Digest
		}
	}
	m := a.Store.Mirror
	parallel.Each(ctx, a.Store.Config.Network.Concurrency, slices.Collect(maps.Keys(wanted)), func(key string) {
		path, tag, _ := strings.Cut(key, ":")
		digest, err := m.Resolve(ctx, path, tag)
		if err == nil && digest == "" {
			err = fault.Advise(errors.New("the tag is missing"), mirror.Repair)
		} else if err == nil && digest != wanted[key] {
			err = fault.Advise(fmt.Errorf("the tag is altered: it names %s, not %s", digest, wanted[key]), mirror.Repair)
		}
		if err != nil {
			a.failures.Add(fault.New(m.Repo(path).Tagged(tag).String(), nil, err))
		}
	})
}
