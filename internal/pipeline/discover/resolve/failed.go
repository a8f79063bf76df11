package resolve

import (
	"context"
	"slices"

	"github.com/recatalog/recatalog/internal/files/artifact"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/late"
	"github.com/recatalog/recatalog/internal/pipeline/pending"
)

// failureOf returns why an earlier plan of this run could not copy an image, or nil.
func (r *resolver) failureOf(image *Image) error {
	failure, failed := r.Failed[late.Subject{Image: image.From.At(image.Digest)}]
	if !failed || image.Reused {
		return nil
	}
	return failure.Err()
}

// addFailures makes a bundle incomplete if an earlier plan of this run could not rewrite it, or copy one of its images or files.
func (r *resolver) addFailures(id model.BundleID, b *resolved) {
	if failure, failed := r.Failed[late.Subject{Bundle: id}]; failed {
		b.addBundleProblem(failure.Err(), true)
	}
	for _, d := range b.Downloads {
		if failure, failed := r.Failed[late.Subject{File: d.Artifact}]; failed {
			b.problems = append(b.problems, problem{what: artifact.Redact(d.URL), use: firstUse(d.Uses), err: failure.Err(), missing: true})
		}
	}
	b.images = slices.DeleteFunc(b.images, func(image *Image) bool {
		err := r.failureOf(image)
		if err == nil {
			return false
		}
		b.References = slices.DeleteFunc(b.References, func(reference model.Reference) bool {
			isFailed := reference.Upstream.Name() == image.Upstream.Name() && reference.Digest == image.Digest
			if isFailed {
				b.problems = append(b.problems, problem{what: reference.Source.String(), use: firstUse(reference.Uses), err: err, missing: true})
			}
			return isFailed
		})
		return true
	})
}

// watchTag marks a problem's error with the digest that its image's tag names, since a new push may cure it.
func (r *resolver) watchTag(ctx context.Context, p problem) error {
	name, err := ref.Parse(p.what) // a file's URL fails
	name = r.Config.Images.Fetched(name).Exact()
	if err != nil || name.Digest != "" || r.Import != nil {
		return p.err
	}
	failed := pending.Of(p.err)
	if slices.ContainsFunc(failed, func(read model.Pending) bool { return read.Image.Tag != "" }) { // that asks for the tag already
		return p.err
	}
	digest, err := r.Upstream.Resolve(ctx, name)
	if err != nil {
		return p.err
	}
	return pending.Mark(p.err, append(slices.Clip(failed), model.Pending{Image: name, Unusable: digest})...)
}

func failedAttestations(failed late.Failures) map[ref.Image]bool {
	lost := map[ref.Image]bool{}
	for subject, failure := range failed {
		for _, digest := range failure.LostAttestations {
			lost[subject.Image.At(digest)] = true
		}
	}
	return lost
}
