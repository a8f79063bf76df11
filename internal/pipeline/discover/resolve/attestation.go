package resolve

import (
	"context"
	"errors"
	"slices"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// readAttestation asks upstream even if a failed run left a copy, which must not decide the index's digest.
// Only "not found" counts as lost: a refusal or an outage may pass, and the new digest would stay.
func (r *resolver) readAttestation(ctx context.Context, index ref.Image, digest string) (*oci.Manifest, error) {
	if r.lostAttestations[index.At(digest)] {
		return nil, errLostAttestation
	}
	if manifest := r.publishedChild(ctx, index, digest); manifest != nil {
		return manifest, nil
	}
	manifest, err := r.hub.read(ctx, index.At(digest), false, r.findManifest)
	if errors.Is(err, store.ErrNotFound) {
		return nil, store.Classify(err, errLostAttestation)
	}
	return manifest, err
}

// publishedChild returns the stored copy of a manifest that the last publication has below an upstream index, or nil.
func (r *resolver) publishedChild(ctx context.Context, index ref.Image, digest string) *oci.Manifest {
	published, ok := r.previous.references[index]
	if !ok || !r.Stored.IsInPlace(published) || !slices.Contains(r.previous.image(published).Children, digest) {
		return nil
	}
	source, stored := r.Stored.Locate(published)
	manifest, _ := source.Manifest(ctx, stored.At(digest)) // on any doubt upstream is asked
	return manifest
}

// lacksAttestation says whether this run or an earlier one left an attestation out of the image's index.
func (r *resolver) lacksAttestation(image *Image) bool {
	isOld := image.Reused || image.FromStored
	return image.LostAttestation || isOld && r.previous.lostAttestations[image.Digest]
}

// lostAttestations reads from a publication's findings which of its indexes lack an attestation.
func lostAttestations(pub *model.Publication) map[string]bool {
	digests := map[string]bool{}
	add := func(references []model.Reference, findings []model.Finding) {
		names := map[string]bool{}
		for _, finding := range findings {
			if finding.Kind == model.LostAttestation {
				names[finding.Value] = true
			}
		}
		for _, reference := range references {
			if names[reference.Source.String()] {
				digests[reference.Digest] = true
			}
		}
	}
	add(pub.Extra, pub.Findings)
	for _, bundle := range pub.Bundles() {
		add(bundle.References, bundle.Findings)
	}
	return digests
}
