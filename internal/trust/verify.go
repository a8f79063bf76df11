package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
)

// Limits on what is read of one image's signatures.
const (
	MaxSignatures = 256 // in each style
	maxSize       = 1 << 20
)

// ErrUntrusted means that all of an image's signatures were read, and none meets a rule.
var ErrUntrusted = errors.New("no signature meets the trust rule")

// Verify checks the image at a digest. Any error but ErrUntrusted is the store's, and says nothing about the image.
func (rules Rules) Verify(ctx context.Context, source store.Source, image ref.Image) (model.Verification, error) {
	s := &search{rules: rules, source: source, image: image.At(image.Digest)}
	for _, style := range []func(context.Context) error{s.inTag, s.inReferrers} {
		s.note(style(ctx))
		if s.found.Signer != "" {
			return s.found, nil
		}
	}
	if s.fault != nil {
		return model.Verification{}, s.fault
	}
	why := "it has no signature"
	if len(s.reasons) > 0 {
		why = strings.Join(s.reasons[:min(3, len(s.reasons))], "; ")
	}
	return model.Verification{}, fault.Advise(store.Classify(fmt.Errorf("it fails %s: %s", rules, why), ErrUntrusted),
		"ask its publisher how it is signed, and change that rule or add a closer one")
}

// search goes on after a fault, since one good signature is enough.
type search struct {
	rules  Rules
	source store.Source
	image  ref.Image

	found   model.Verification
	reasons []string
	fault   error
}

func (s *search) note(err error) {
	switch {
	case errors.Is(err, oci.ErrInvalid):
		s.reject("a signature is malformed: " + err.Error())
	case err != nil && s.fault == nil:
		s.fault = err
	}
}

func (s *search) reject(why string) {
	if why = fmt.Sprintf("%.300s", why); !slices.Contains(s.reasons, why) {
		s.reasons = append(s.reasons, why)
	}
}

// try says whether any rule accepts a signature. check returns the signer.
func (s *search) try(check func(*rule) (string, error)) bool {
	for _, r := range s.rules {
		signer, err := check(r)
		if err == nil {
			s.found = model.Verification{Image: s.image, Rule: r.Images, RuleHash: r.hash, Signer: signer}
			return true
		}
		s.reject(err.Error())
	}
	return false
}

func tooMany() error {
	return oci.Invalid(oci.ReportUpstream, "there are more than the limit of %d", MaxSignatures)
}

func (s *search) inTag(ctx context.Context) error {
	manifest, err := s.source.Manifest(ctx, s.image.Tagged(ref.SignatureTag(s.image.Digest)))
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for n, layer := range slices.Backward(manifest.Layers) { // the newest is the likeliest
		if n < len(manifest.Layers)-MaxSignatures {
			return tooMany()
		}
		payload, err := store.BlobBytes(ctx, s.source, s.image, layer, maxSize)
		s.note(err)
		if err == nil && s.try(func(r *rule) (string, error) { return r.checkLayer(ctx, s.image.Digest, layer, payload) }) {
			break
		}
	}
	return nil
}

// inReferrers reads each manifest, since the list under the fallback tag may not give a referrer's type.
func (s *search) inReferrers(ctx context.Context) error {
	referrers, err := s.source.Referrers(ctx, s.image)
	for n, referrer := range referrers {
		if n == MaxSignatures {
			return tooMany()
		}
		manifest, err := s.source.Manifest(ctx, s.image.At(referrer.Digest))
		if !errors.Is(err, store.ErrNotFound) { // that list outlasts what is deleted
			s.note(err)
		}
		if err != nil || !IsBundle(manifest) {
			continue
		}
		if kind := manifest.Annotations[PredicateAnnotation]; kind != "" && kind != SignaturePredicate && manifest.Layers[0].Size > maxSize {
			s.reject(errAttestation.Error())
			continue
		}
		data, err := store.BlobBytes(ctx, s.source, s.image, manifest.Layers[0], maxSize)
		s.note(err)
		if err == nil && s.try(func(r *rule) (string, error) { return r.checkBundle(s.image.Digest, data) }) {
			break
		}
	}
	return err
}

// The names of cosign 3's format.
const (
	BundleType          = "application/vnd.dev.sigstore.bundle.v0.3+json"
	PredicateAnnotation = "dev.sigstore.bundle.predicateType"
	SignaturePredicate  = "https://sigstore.dev/cosign/sign/v1"
)

// IsBundle says whether cosign 3 takes a referrer for a Sigstore bundle.
func IsBundle(manifest *oci.Manifest) bool {
	return len(manifest.Layers) == 1 && strings.HasPrefix(string(manifest.Layers[0].MediaType), "application/vnd.dev.sigstore.bundle")
}

// State is a digest that changes when an image gains a signature.
func State(ctx context.Context, source store.Source, image ref.Image) (string, error) {
	tagged, err := source.Resolve(ctx, image.Tagged(ref.SignatureTag(image.Digest)))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	referrers, err := source.Referrers(ctx, image.At(image.Digest))
	digests := model.Convert(referrers, func(d oci.Descriptor) string { return d.Digest })
	return ref.Digest([]byte(tagged + strings.Join(slices.Sorted(slices.Values(digests)), " "))), err
}
