// Package transfer is the copy stage: it copies the plan's images and files into the mirror, digests unchanged.
package copy

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/registry"
	"github.com/recatalog/recatalog/internal/parallel"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/transport"
)

// Stage is the copy stage.
type Stage struct {
	upstream *registry.Client
	mirror   *mirror.Mirror
	blobs    *workspace.Blobs
	meter    *progress.Meter
	images   parallel.Once[string, struct{}]
	slots    chan struct{}
}

// New makes a Stage that has at most concurrency images under way.
func New(upstream *registry.Client, m *mirror.Mirror, w workspace.Workspace, meter *progress.Meter, concurrency int) *Stage {
	s := &Stage{upstream: upstream, mirror: m, blobs: w.Blobs(), meter: meter, slots: make(chan struct{}, concurrency)}
	s.images.KeepErrors = true
	return s
}

// Run copies one shard's share, and returns the number of images in it.
func (s *Stage) Run(ctx context.Context, plan *workspace.Plan, shard workspace.Shard) (int, error) {
	s.mirror.AddLeads(plan.Lock.Layers)
	mine := share(plan, shard)
	users := plan.Lock.BundlesByImage()
	var failures fault.Collector
	tags := map[string][]workspace.Tag{}
	for _, tag := range plan.Tags {
		if key := (model.Image{Path: tag.Path, Digest: tag.Digest}).Key(); !tag.Move && mine(tag.Path) {
			tags[key] = append(tags[key], tag)
		}
	}
	var jobs []func()
	add := func(name string, image model.Image, store func() error) {
		own := tags[image.Key()]
		delete(tags, image.Key())
		jobs = append(jobs, func() {
			err := store()
			for _, tag := range own {
				if err == nil {
					err = s.tag(ctx, tag)
				}
			}
			if transport.KindOf(err) == transport.NotFound && !s.mirror.Client.CreatesNoRepositories() {
				err = fault.Advise(err, "if upstream has lost a part of it, list it under images.ignore or images.substitute")
			}
			if err != nil {
				failures.Add(fault.New(name, users[image.Key()], err))
			}
		})
	}
	for _, t := range plan.Copies {
		if mine(t.Path) {
			add(t.From.String(), t.Image, func() error { return s.Image(ctx, t) })
		}
	}
	images := len(jobs)
	for _, file := range plan.Files {
		if mine(file.Image().Path) {
			add(file.Name, file.Image(), func() error { return s.file(ctx, file) })
		}
	}
	for _, own := range tags { // new or lost tags of images that the mirror has
		add(s.mirror.Repo(own[0].Path).Tagged(own[0].Tag).String(), model.Image{Path: own[0].Path, Digest: own[0].Digest}, func() error { return nil })
	}
	parallel.Run(ctx, 2*cap(s.slots), jobs)
	return images, failures.Err(ctx)
}

// Image copies one image, unless this Stage has tried to already.
func (s *Stage) Image(ctx context.Context, t workspace.Transfer) error {
	return s.images.Run(ctx, t.Key(), func() error {
		s.meter.Expect(1)
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.manifest(ctx, t, t.Digest); err != nil {
			return err
		}
		s.meter.Done()
		return nil
	})
}

func (s *Stage) manifest(ctx context.Context, t workspace.Transfer, digest string) error {
	manifest, err := s.blobs.Manifest(digest)
	if err != nil {
		return err
	}
	from := s.upstream
	if t.FromMirror {
		from = s.mirror.Client
	}
	for _, blob := range manifest.Blobs() {
		s.mirror.Lead(mirror.Short(blob.Digest), t.Path)
	}
	return s.mirror.Put(ctx, t.Path, manifest, func() error {
		// No part is cancelled for another's failure: other images may be waiting for it.
		var group errgroup.Group
		group.SetLimit(cap(s.slots))
		for _, child := range manifest.Manifests {
			group.Go(func() error { return s.manifest(ctx, t, child.Digest) })
		}
		for _, blob := range manifest.Blobs() {
			group.Go(func() error {
				return s.mirror.Place(ctx, t.Path, blob, func() (io.ReadSeekCloser, error) {
					return metered{from.Blob(ctx, t.From, blob), s.meter}, nil
				})
			})
		}
		return group.Wait()
	})
}

type metered struct {
	io.ReadSeekCloser
	meter *progress.Meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.ReadSeekCloser.Read(p)
	m.meter.Moved(n)
	return n, err
}

func (s *Stage) file(ctx context.Context, file model.File) error {
	path, blob := file.Image().Path, artifact.Blob(file)
	return s.mirror.Put(ctx, path, artifact.Manifest(file), func() error {
		if err := s.mirror.PutBytes(ctx, path, []byte(oci.ArtifactConfig)); err != nil {
			return err
		}
		return s.mirror.Place(ctx, path, blob, func() (io.ReadSeekCloser, error) { return s.blobs.Open(blob.Digest) })
	})
}

// tag creates an image's own tag. It never moves one, since the published catalog may rely on it.
func (s *Stage) tag(ctx context.Context, tag workspace.Tag) error {
	named, err := s.mirror.Resolve(ctx, tag.Path, tag.Tag)
	if err != nil || named == tag.Digest {
		return err
	}
	if named != "" {
		return fault.Advise(fmt.Errorf("the mirror's tag %s was given to %s after discover", tag.Tag, named), "run recatalog discover again")
	}
	manifest, err := s.blobs.Manifest(tag.Digest)
	if err != nil {
		manifest, err = s.mirror.Manifest(ctx, tag.Path, tag.Digest)
	}
	if mirror.IsAbsent(err) {
		return fault.Advise(errors.New("the image is missing from the mirror"), mirror.Repair)
	} else if err != nil {
		return err
	}
	return s.mirror.Tag(ctx, tag.Path, tag.Tag, manifest, false)
}
