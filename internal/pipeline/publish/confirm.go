package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/signature"
)

const runAgain = "run again from discover, which repairs what the mirror has lost"

// confirm checks all that the publication lists. A fresh list of each repository's tags answers
// for what the last publication had, and for what this process has read back. The rest is read now.
func (s Stage) confirm(ctx context.Context, plan *workspace.Plan, pub *model.Publication) error {
	m := s.Store.Mirror
	contents, bundles, ownTags := pub.Contents(), pub.BundlesByImage(), pub.TagsByImage()
	planned := map[workspace.Tag]bool{}
	for _, tag := range plan.Tags {
		planned[tag] = true
	}
	var tagLists parallel.Once[string, mirror.TagList]
	confirmImage := func(image model.Image) error {
		listed, err := tagLists.Do(ctx, image.Path, func() (mirror.TagList, error) { return m.Tags(ctx, image.Path) })
		if err != nil {
			return err
		}
		isProved := func(tag string, reused bool) bool { return listed[tag] && (reused || m.WasReadBack(image.Path, tag)) }
		for _, digest := range image.Digests() {
			if !isProved(ref.KeepTag(digest), plan.Reused[image.Key()]) {
				if err := s.confirmManifest(ctx, image.Path, ref.KeepTag(digest), digest); err != nil {
					return err
				}
			}
			if !isProved(ref.SignatureTag(digest), plan.Reused[image.Key()]) {
				if err := s.confirmSignature(ctx, signature.Subject{Path: image.Path, Digest: digest}); err != nil {
					return err
				}
			}
		}
		for _, name := range ownTags[image.Key()] {
			tag := workspace.Tag{Path: image.Path, Tag: name, Digest: image.Digest}
			moving := tag
			moving.Move = true
			if !planned[moving] && !isProved(name, !planned[tag]) {
				if err := s.confirmManifest(ctx, image.Path, name, image.Digest); err != nil {
					return err
				}
			}
		}
		return nil
	}
	var failures fault.Collector
	s.Meter.AddTotal(len(contents))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		if err := confirmImage(image); err != nil {
			failures.Add(fault.New(m.Repo(image.Path).At(image.Digest).String(), bundles[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, pub.Attachments, func(a model.Attachment) {
		listed, err := tagLists.Do(ctx, a.Path, func() (mirror.TagList, error) { return m.Tags(ctx, a.Path) })
		for _, digest := range a.Image().Digests() {
			if tag := ref.KeepTag(digest); err == nil && (!listed[tag] || !plan.Reused[a.Image().Key()] && !m.WasReadBack(a.Path, tag)) {
				err = s.confirmManifest(ctx, a.Path, tag, digest)
			}
		}
		if err == nil && a.Tag() != "" && listed.Lacks(a.Tag()) {
			err = fault.Advise(fmt.Errorf("%s is missing from the mirror", a.Tag()), runAgain)
		}
		if err != nil {
			failures.Add(fault.New(m.Repo(a.Path).At(a.Subject).String(), nil, err))
		}
	})
	return failures.Err(ctx)
}

// confirmManifest reads a manifest by a tag or a digest. A HEAD would not show that its bytes are lost.
func (s Stage) confirmManifest(ctx context.Context, path, identifier, digest string) error {
	manifest, err := s.Store.Mirror.Manifest(ctx, path, identifier)
	switch {
	case mirror.IsAbsent(err):
		return fault.Advise(fmt.Errorf("%s is missing from the mirror", identifier), runAgain+"; if it recurs, lift the registry's limit on tags, such as Artifactory's Max Unique Tags")
	case errors.Is(err, store.ErrPolicy):
		if found, _ := s.Store.Mirror.Resolve(ctx, path, digest); found != "" && identifier != ref.KeepTag(digest) {
			return fault.Advise(fmt.Errorf("the mirror's tag %s names another image, which the registry's policy forbids reading", identifier), "run again from discover")
		}
		logging.From(ctx).Warn(fmt.Sprintf("%s is in the mirror, but the registry's policy forbids pulling it: %v", s.Store.Mirror.Repo(path).At(digest), fault.Of(err)))
		return nil
	case err != nil:
		return fault.Advise(fmt.Errorf("the mirror cannot give %s back: %w", identifier, err),
			"check the registry's log; if its disk has been full, delete this manifest from its storage, and run again")
	case manifest.Digest != digest:
		return fault.Advise(fmt.Errorf("the mirror's tag %s names %s", identifier, manifest.Digest), "run again from discover")
	}
	return nil
}

func (s Stage) confirmSignature(ctx context.Context, subject signature.Subject) error {
	if s.Store.Verifier == nil {
		return nil
	}
	_, err := s.Store.Verifier.Verify(ctx, subject)
	if errors.Is(err, signature.ErrUnsigned) {
		return fault.Advise(fmt.Errorf("%s is unsigned: %w", subject.Digest, err), "check that sign.publicKeys has the signing key's, or "+runAgain)
	}
	return err
}

// confirmLock reads the lock as the next run will.
func (s Stage) confirmLock(ctx context.Context, pub *model.Publication, lock *oci.Manifest) error {
	if err := s.confirmManifest(ctx, pub.Catalog.Path, ref.KeepTag(lock.Digest), lock.Digest); err != nil {
		return err
	}
	if _, err := s.Store.Mirror.BlobBytes(ctx, pub.Catalog.Path, lock.Layers[0], lock.Layers[0].Size); err != nil {
		return err
	}
	return s.confirmSignature(ctx, s.Store.LockSubjects(lock.Digest, pub.Catalog.Digest)[0])
}
