package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/signature"
)

// confirm checks all that the publication lists. A fresh list of each repository's tags
// answers for what this process or the last publication has proved; the rest is requested and verified.
func (s Stage) confirm(ctx context.Context, plan *workspace.Plan, pub *model.Publication) error {
	m := s.Store.Mirror
	contents, bundles := pub.Contents(), pub.BundlesByImage()
	ownTags := map[string][]string{}
	for key, digest := range pub.Tags {
		path, tag, _ := strings.Cut(key, ":")
		image := model.Image{Path: path, Digest: digest}
		ownTags[image.Key()] = append(ownTags[image.Key()], tag)
	}
	named := map[string]bool{} // the lock also keeps tags that no bundle names any more
	for reference := range pub.References() {
		named[reference.Path+":"+reference.Tag] = true
	}
	var tagLists parallel.Once[string, mirror.TagList]
	var failures fault.Collector
	s.Meter.AddTotal(len(contents))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		tags, err := tagLists.Do(ctx, image.Path, func() (mirror.TagList, error) { return m.Tags(ctx, image.Path) })
		for _, digest := range image.Digests() {
			if err == nil {
				err = s.confirmOne(ctx, tags, signature.Subject{Path: image.Path, Digest: digest}, plan.Reused[image.Key()])
			}
		}
		for _, tag := range ownTags[image.Key()] {
			if err == nil && named[image.Path+":"+tag] && !tags[tag] {
				err = s.confirmPresent(ctx, image.Path, tag)
			}
		}
		if err != nil {
			failures.Add(fault.New(m.Repo(image.Path).At(image.Digest).String(), bundles[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	return failures.Err(ctx)
}

func (s Stage) confirmOne(ctx context.Context, tags mirror.TagList, subject signature.Subject, reused bool) error {
	proved := reused || s.Store.Mirror.Wrote(subject.Path, subject.Digest)
	if !proved || !tags[ref.KeepTag(subject.Digest)] {
		if err := s.confirmPresent(ctx, subject.Path, subject.Digest); err != nil {
			return err
		}
	}
	signed := reused || s.Signer != nil && s.Signer.Signed(subject)
	if signed && tags[ref.SignatureTag(subject.Digest)] {
		return nil
	}
	return s.confirmSignature(ctx, subject)
}

func (s Stage) confirmPresent(ctx context.Context, path, identifier string) error {
	digest, err := s.Store.Mirror.Resolve(ctx, path, identifier)
	if err == nil && digest == "" {
		return fault.Advise(fmt.Errorf("%s is missing from the mirror", identifier), mirror.Repair)
	}
	return err
}

func (s Stage) confirmSignature(ctx context.Context, subject signature.Subject) error {
	if s.Store.Verifier == nil {
		return nil
	}
	_, err := s.Store.Verifier.Verify(ctx, subject)
	if errors.Is(err, signature.ErrUnsigned) {
		return fault.Advise(fmt.Errorf("%s is unsigned: %w", subject.Digest, err), "check that sign.publicKeys has the signing key's, or "+mirror.Repair)
	}
	return err
}
