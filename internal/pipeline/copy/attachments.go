package copy

import (
	"context"
	"errors"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// attachments follow their images. One that upstream or the mirror refuses for good costs a finding, and no bundle.
func (s *Stage) attachments(ctx context.Context, all []workspace.AttachmentCopy, isMine func(path string) bool) error {
	var failures fault.Collector
	parallel.Each(ctx, cap(s.slots), all, func(c workspace.AttachmentCopy) {
		if !isMine(c.Path) {
			return
		}
		err := s.manifest(ctx, workspace.ImageCopy{Image: c.Image(), From: c.From}, c.Digest)
		if err == nil {
			err = s.attach(ctx, c.Attachment)
		}
		if pending.IsPermanent(err) || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrUnreachable) {
			err = late.BlameOptional(late.Subject{Image: c.From}, err)
		}
		if err != nil {
			failures.Add(fault.New(c.From.String(), nil, err))
		}
	})
	return failures.Err(ctx)
}

// attach makes a copied attachment show from its subject, and replaces nothing that does already.
func (s *Stage) attach(ctx context.Context, a model.Attachment) error {
	manifest, err := s.blobs.Manifest(a.Digest)
	switch {
	case err != nil:
		return err
	case a.Tag() == "":
		return s.mirror.ListReferrer(ctx, a.Path, manifest)
	case a.Kind != model.SBOM:
		return s.mirror.Merge(ctx, a.Path, a.Tag(), manifest)
	}
	_, err = s.mirror.Source().Resolve(ctx, s.mirror.Repo(a.Path).Tagged(a.Tag()))
	if mirror.IsAbsent(err) { // it keeps its digest, which its own signature names
		return s.mirror.Tag(ctx, a.Path, a.Tag(), manifest, false)
	}
	return err
}
