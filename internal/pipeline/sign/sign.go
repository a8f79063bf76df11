// Package sign signs all that a publication lists, and then its lock.
package sign

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

// Stage is the sign stage.
type Stage struct {
	Store  publication.Store
	Signer signature.Signer
	Meter  *progress.Meter

	Version string // recatalog's

	written atomic.Int64
}

// Run signs what this key has not signed yet, and counts the signatures that this Stage has written.
// The lock comes last, so that a key's signature on a lock vouches for that key's signatures on all in it.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan, pub *model.Publication) (written int, err error) {
	contents, attachments := pub.Contents(), pub.Attachments
	if slices.Contains(plan.Signers, s.Signer.Fingerprint()) {
		if !plan.Changed {
			return 0, nil
		}
		contents = slices.DeleteFunc(contents, func(image model.Image) bool { return plan.Reused[image.Key()] })
		attachments = slices.DeleteFunc(slices.Clone(attachments), func(a model.Attachment) bool { return plan.Reused[a.Image().Key()] })
	}
	if err := s.images(ctx, contents, pub.BundlesByImage()); err != nil {
		return 0, err
	}
	if err := s.bundles(ctx, attachments); err != nil {
		return 0, err
	}
	if err := s.attest(ctx, pub); err != nil {
		return 0, err
	}
	if err := s.earlierPublications(ctx, plan); err != nil {
		return 0, err
	}
	artifact, err := s.Store.PushLock(ctx, pub)
	if err != nil {
		return 0, err
	}
	err = s.lock(ctx, artifact.Digest, pub.Catalog.Digest)
	return int(s.written.Load()), err
}

func (s *Stage) images(ctx context.Context, images []model.Image, bundles map[string][]string) error {
	var failures fault.Collector
	s.Meter.AddTotal(len(images))
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, images, func(image model.Image) {
		if err := s.Image(ctx, image); err != nil {
			failures.Add(fault.New(s.Store.Mirror.Repo(image.Path).At(image.Digest).String(), bundles[image.Key()], err))
			return
		}
		s.Meter.Done()
	})
	return failures.Err(ctx)
}

// bundles signs in cosign 3's format too, wherever upstream has.
func (s *Stage) bundles(ctx context.Context, attachments []model.Attachment) error {
	subjects, isAttachment := map[signature.Subject]bool{}, map[string]bool{}
	for _, a := range attachments {
		isAttachment[a.Digest] = true
	}
	for _, a := range attachments {
		if a.Kind == model.SigstoreBundle && !isAttachment[a.Subject] { // we sign images, and not what upstream says of them
			subjects[signature.Subject{Path: a.Path, Digest: a.Subject}] = true
		}
	}
	var failures fault.Collector
	parallel.Each(ctx, s.Store.Config.Network.Concurrency, slices.Collect(maps.Keys(subjects)), func(subject signature.Subject) {
		wrote, err := s.Signer.SignAsBundle(ctx, subject)
		if err != nil {
			failures.Add(fault.New(s.Store.Mirror.Repo(subject.Path).At(subject.Digest).String(), nil, err))
		} else if wrote {
			s.written.Add(1)
		}
	})
	return failures.Err(ctx)
}

func (s *Stage) lock(ctx context.Context, lockDigest, catalogDigest string) error {
	subjects := s.Store.LockSubjects(lockDigest, catalogDigest)
	return s.sign(ctx, subjects[0], model.Convert(subjects[1:], func(other signature.Subject) signature.Claims { return other.Claims })...)
}

// earlierPublications gives a new key's signature to all that a cluster may still run. The last
// publication's lock is signed last, since the next run takes that to mean that the rotation is done.
func (s *Stage) earlierPublications(ctx context.Context, plan *workspace.Plan) error {
	key := s.Signer.Fingerprint()
	if plan.Previous.Bundles == nil || slices.Contains(plan.Signers, key) {
		return nil
	}
	images, catalogs := map[string]model.Image{}, map[string]string{}
	var attachments []model.Attachment
	err := s.Store.EachLock(ctx, plan.Previous.LockDigest, func(locked *publication.Locked) bool {
		if slices.Contains(locked.Signers, key) {
			return locked.LockDigest != plan.Previous.LockDigest
		}
		catalogs[locked.LockDigest], attachments = locked.Catalog.Digest, append(attachments, locked.Attachments...)
		for _, image := range locked.Contents() {
			images[image.Key()] = image
		}
		return true
	})
	if err != nil {
		return err
	}
	var present []model.Image
	for _, image := range images {
		has, err := s.Store.Mirror.HasTag(ctx, image.Path, ref.KeepTag(image.Digest))
		if err != nil {
			return err
		}
		if has {
			present = append(present, image)
		}
	}
	if err := s.images(ctx, present, nil); err != nil {
		return err
	}
	isPresent := map[string]bool{}
	for _, image := range present {
		for _, digest := range image.Digests() {
			isPresent[image.Path+digest] = true
		}
	}
	if err := s.bundles(ctx, slices.DeleteFunc(attachments, func(a model.Attachment) bool { return !isPresent[a.Path+a.Subject] })); err != nil {
		return err
	}
	last := plan.Previous.LockDigest
	locks := slices.DeleteFunc(slices.Sorted(maps.Keys(catalogs)), func(digest string) bool { return digest == last })
	if catalogs[last] != "" {
		locks = append(locks, last)
	}
	for _, digest := range locks {
		if err := s.lock(ctx, digest, catalogs[digest]); err != nil {
			return err
		}
	}
	return nil
}

// Image signs an image and each manifest below it, since some runtimes check only the platform's.
func (s *Stage) Image(ctx context.Context, image model.Image) error {
	for _, digest := range image.Digests() {
		if err := s.sign(ctx, signature.Subject{Path: image.Path, Digest: digest}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) sign(ctx context.Context, subject signature.Subject, also ...signature.Claims) error {
	wrote, err := s.Signer.Sign(ctx, subject, also...)
	if wrote {
		s.written.Add(1)
	}
	return err
}
