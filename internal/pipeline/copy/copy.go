// Package copy copies the plan's images and files into the mirror, digests unchanged.
package copy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/blobdir"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
)

// Stage is the copy stage.
type Stage struct {
	upstream store.Source
	mirror   *mirror.Mirror
	blobs    *blobdir.Dir
	small    *smallBlobs
	meter    *progress.Meter
	images   parallel.Once[string, struct{}]
	slots    chan struct{}
	expiring sync.Map
}

// Result counts one shard's work.
type Result struct {
	Images int
	Bytes  int64 // downloaded
}

// New makes a Stage that copies at most concurrency images at once. blobs holds their manifests, and the files.
func New(upstream store.Source, m *mirror.Mirror, blobs *blobdir.Dir, meter *progress.Meter, concurrency int) *Stage {
	s := &Stage{upstream: pending.Track(upstream), mirror: m, blobs: blobs, small: &smallBlobs{Source: m.Source()}, meter: meter, slots: make(chan struct{}, concurrency)}
	s.images.KeepErrors = true
	return s
}

// job stores one image or file, and then creates its tags.
type job struct {
	name  string // in a failure
	image model.Image
	put   func() error
	tags  []workspace.Tag
}

// Run copies one shard of the plan.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan, shard workspace.Shard) (Result, error) {
	s.mirror.AddMountHints(plan.Publication)
	isMine := inShard(plan, shard)
	jobs, images := s.jobs(ctx, plan, isMine)
	bundles := plan.Publication.BundlesByImage()
	var failures fault.Collector
	parallel.Each(ctx, 2*cap(s.slots), jobs, func(j *job) {
		if err := s.runJob(ctx, j); err != nil {
			failures.Add(fault.New(j.name, bundles[j.image.Key()], err))
		}
	})
	err := failures.Err(ctx)
	if err == nil {
		err = s.attachments(ctx, plan.Attachments, isMine)
	}
	return Result{images, s.meter.Bytes()}, err
}

func (s *Stage) jobs(ctx context.Context, plan *workspace.Plan, isMine func(path string) bool) (jobs []*job, images int) {
	byKey := map[string]*job{}
	add := func(name string, image model.Image, put func() error) {
		if isMine(image.Path) && byKey[image.Key()] == nil {
			byKey[image.Key()] = &job{name: name, image: image, put: put}
			jobs = append(jobs, byKey[image.Key()])
		}
	}
	isOptional := plan.Publication.OnlyEmbedded()
	for _, c := range plan.Copies {
		add(c.From.String(), c.Image, func() error {
			err := s.Image(ctx, c)
			if err != nil && isOptional[c.Key()] {
				return late.BlameOptional(late.Subject{Image: c.From.At(c.Digest)}, err)
			}
			return err
		})
	}
	images = len(jobs)
	for _, file := range plan.Files {
		add(file.Name, file.Image(), func() error { return s.file(ctx, file) })
	}
	for _, tag := range plan.Tags {
		if image := (model.Image{Path: tag.Path, Digest: tag.Digest}); !tag.Move && isMine(tag.Path) {
			add(s.mirror.Repo(tag.Path).Tagged(tag.Tag).String(), image, func() error { return nil }) // if the mirror has the image already
			byKey[image.Key()].tags = append(byKey[image.Key()].tags, tag)
		}
	}
	return jobs, images
}

func (s *Stage) runJob(ctx context.Context, j *job) error {
	if err := j.put(); err != nil {
		return err
	}
	for _, tag := range j.tags {
		if err := s.createTag(ctx, tag); err != nil {
			return err
		}
	}
	return nil
}

// Image copies one image, unless this Stage has tried to already.
func (s *Stage) Image(ctx context.Context, c workspace.ImageCopy) error {
	return s.images.Run(ctx, c.Key(), func() error {
		s.meter.AddTotal(1)
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
		defer s.meter.Working(c.From.Name())()
		if err := s.manifest(logging.With(ctx, "image", c.From.String()), c, c.Digest); err != nil {
			return blame(c, err)
		}
		s.meter.Done()
		return nil
	})
}

// blame marks the errors that would recur for this image, and say nothing of the others.
func blame(c workspace.ImageCopy, err error) error {
	if errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrCreateRepository) && late.LostAttestations(err) == nil {
		err = fault.Advise(err, "run again from discover, since its tag may have moved; if upstream has lost a part of it, list it under images.ignore or images.substitute")
	}
	if pending.IsPermanent(err) {
		return late.Blame(late.Subject{Image: c.From.At(c.Digest)}, err)
	}
	return err
}

func (s *Stage) manifest(ctx context.Context, c workspace.ImageCopy, digest string) error {
	manifest, err := s.blobs.Manifest(digest)
	if err != nil {
		return err
	}
	from := s.upstream
	if c.FromMirror {
		from = s.mirror.Source()
	}
	for _, blob := range manifest.Blobs() {
		s.mirror.AddMountHint(blob.Digest, c.Path)
	}
	if err := s.children(ctx, c, manifest); err != nil { // even below an index that is there, since a registry may have deleted one
		return err
	}
	err = s.mirror.PutManifest(ctx, c.Path, manifest, func() error {
		var group errgroup.Group // no part is cancelled for another's failure: other images may be waiting for it
		group.SetLimit(cap(s.slots))
		for _, blob := range manifest.Blobs() {
			group.Go(func() error {
				return s.mirror.PutBlob(ctx, c.Path, blob, func() (io.ReadSeekCloser, error) {
					content, err := s.open(ctx, from, c.From, blob)
					if err == nil && blob.Digest == manifest.Config.Digest {
						content = &configWatcher{ReadSeekCloser: content, ctx: ctx, image: c.From, warned: &s.expiring}
					}
					return content, err
				})
			})
		}
		return group.Wait()
	})
	return pending.MarkRefused(err, c.Path, manifest)
}

// open takes a blob from the workspace if discover kept it there, having inspected it.
func (s *Stage) open(ctx context.Context, from store.Source, repo ref.Image, blob oci.Descriptor) (io.ReadSeekCloser, error) {
	if s.blobs.Has(blob) {
		return s.blobs.Open(blob.Digest)
	}
	if blob.Size > maxSmallBlob {
		return metered{from.Blob(ctx, repo, blob), s.meter}, nil
	}
	data, err := store.BlobBytes(ctx, from, repo, blob, maxSmallBlob)
	if err != nil {
		return nil, err
	}
	s.meter.AddBytes(len(data))
	s.small.add(blob.Digest, data)
	return inMemory{bytes.NewReader(data)}, nil
}

// children copies what an index lists. It blames attestations only if nothing else has failed.
func (s *Stage) children(ctx context.Context, c workspace.ImageCopy, index *oci.Manifest) error {
	errs := make([]error, len(index.Manifests))
	var jobs []func()
	for n, child := range index.Manifests {
		jobs = append(jobs, func() { errs[n] = s.manifest(ctx, c, child.Digest) })
	}
	parallel.Run(ctx, cap(s.slots), jobs)
	var lost []string
	for n, child := range index.Manifests {
		if child.IsAttestation() && pending.IsPermanent(errs[n]) && errors.Is(errs[n], store.ErrNotFound) && len(index.Runnable()) > 0 {
			lost = append(lost, child.Digest)
		} else if errs[n] != nil {
			return errs[n]
		}
	}
	if len(lost) > 0 {
		return late.BlameAttestations(lost, cmp.Or(errs...))
	}
	return ctx.Err()
}

type metered struct {
	io.ReadSeekCloser
	meter *progress.Meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.ReadSeekCloser.Read(p)
	m.meter.AddBytes(n)
	return n, err
}

func (s *Stage) file(ctx context.Context, file model.File) error {
	path, blob, manifest := file.Image().Path, artifact.Blob(file), artifact.Manifest(file)
	err := s.mirror.PutManifest(ctx, path, manifest, func() error {
		if err := s.mirror.PutBytes(ctx, path, []byte(oci.ArtifactConfig)); err != nil {
			return err
		}
		return s.mirror.PutBlob(ctx, path, blob, func() (io.ReadSeekCloser, error) { return s.blobs.Open(blob.Digest) })
	})
	err = pending.MarkRefused(err, path, manifest)
	if pending.IsPermanent(err) {
		return late.Blame(late.Subject{File: file.Artifact}, err)
	}
	return err
}

// createTag never moves a tag, since the published catalog may rely on it.
func (s *Stage) createTag(ctx context.Context, tag workspace.Tag) error {
	tagged, err := s.mirror.Resolve(ctx, tag.Path, tag.Tag)
	if errors.Is(err, store.ErrPolicy) { // it is there, and publish reads it once the image is signed
		return nil
	}
	if err != nil || tagged == tag.Digest {
		return err
	}
	if tagged != "" {
		return fault.Advise(fmt.Errorf("the mirror's tag %s was given to %s after discover", tag.Tag, tagged), "run recatalog discover again")
	}
	manifest, err := s.blobs.Manifest(tag.Digest)
	if err != nil {
		manifest, err = s.mirror.Manifest(ctx, tag.Path, tag.Digest)
	}
	if mirror.IsAbsent(err) {
		return fault.Advise(errors.New("the image is missing from the mirror"), "run again from discover, which repairs what the mirror has lost")
	} else if err != nil {
		return err
	}
	return s.mirror.Tag(ctx, tag.Path, tag.Tag, manifest, false)
}
