package resolve

import (
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/late"
)

// failureOf returns why an earlier plan of this run could not copy an image, or nil.
func (r *resolver) failureOf(image *Image) error {
	failure, failed := r.Failed[late.Subject{Image: image.From.At(image.Digest)}]
	if !failed || image.Reused {
		return nil
	}
	return failure.Err()
}

// addFailures makes a bundle incomplete if an earlier plan of this run could not rewrite it, or copy one of its images.
func (r *resolver) addFailures(id model.BundleID, b *resolved) {
	if failure, failed := r.Failed[late.Subject{Bundle: id}]; failed {
		b.problems = append(b.problems, problem{what: b.Source, use: model.Use{File: "catalog", Field: "image"}, err: failure.Err(), missing: true})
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
