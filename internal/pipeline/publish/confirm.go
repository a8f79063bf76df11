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

// confirm checks all that the lock lists. A fresh list of each repository's tags
// answers for what this process or the last publication has proved; the rest is asked for and verified.
func (s Stage) confirm(ctx context.Context, plan *workspace.Plan, l *model.Publication) error {
	m := s.Store.Mirror
	contents, carried, users := l.Contents(), plan.CarriedKeys(), l.BundlesByImage()
	ownTags := map[string][]string{}
	for key, digest := range l.Tags {
		path, tag, _ := strings.Cut(key, ":")
		image := model.Image{Path: path, Digest: digest}
		ownTags[image.Key()] = append(ownTags[image.Key()], tag)
	}
	named := map[string]bool{} // the lock also keeps tags that no bundle names any more
	for reference := range l.References() {
		named[reference.Path+":"+reference.Tag] = true
	}
	var listings parallel.Once[string, mirror.Listing]
	var failures fault.Collector
	s.Meter.Expect(len(contents))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, contents, func(image model.Image) {
		listing, err := listings.Do(ctx, image.Path, func() (mirror.Listing, error) { return m.List(ctx, image.Path) })
		for _, digest := range image.Digests() {
			if err == nil {
				err = s.confirmOne(ctx, listing, signature.Subject{Path: image.Path, Digest: digest}, carried[image.Key()])
			}
		}
		for _, tag := range ownTags[image.Key()] {
			if err == nil && named[image.Path+":"+tag] && !listing[tag] {
				err = s.confirmPresent(ctx, image.Path, tag)
			}
		}
		if err != nil {
			failures.Add(fault.New(m.Repo(image.Path).At(image.Digest).String(), users[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	return failures.Err(ctx)
}

func (s Stage) confirmOne(ctx context.Context, listing mirror.Listing, subject signature.Subject, carried bool) error {
	proved := carried || s.Store.Mirror.Wrote(subject.Path, subject.Digest)
	if !proved || !listing[ref.KeepTag(subject.Digest)] {
		if err := s.confirmPresent(ctx, subject.Path, subject.Digest); err != nil {
			return err
		}
	}
	notary := s.Store.Notary
	if notary == nil || (carried || notary.Signed(subject)) && listing[ref.SignatureTag(subject.Digest)] {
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
	if s.Store.Notary == nil {
		return nil
	}
	_, err := s.Store.Notary.Verify(ctx, subject)
	if errors.Is(err, signature.ErrUnsigned) {
		return fault.Advise(fmt.Errorf("%s is unsigned: %w", subject.Digest, err), "check that sign.publicKeys has the signing key's, or "+mirror.Repair)
	}
	return err
}
