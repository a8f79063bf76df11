package signature

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/sigstore/cosign/v2/pkg/oci/static"
	cosigntypes "github.com/sigstore/cosign/v2/pkg/types"

	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const maxPayload = 64 << 10

// attachments stores a digest's signatures as cosign does: each is a layer of the manifest under its ".sig" tag.
type attachments struct{ mirror *mirror.Mirror }

// list returns a subject's signatures, whoever made them.
func (a attachments) list(ctx context.Context, s Subject) ([]oci.Descriptor, error) {
	return a.mirror.Layers(ctx, s.Path, ref.SignatureTag(s.Digest))
}

// listCached is list, with no request for a subject that had no signature when this run listed its repository.
func (a attachments) listCached(ctx context.Context, s Subject) ([]oci.Descriptor, error) {
	tags, err := a.mirror.CachedTags(ctx, s.Path)
	if err != nil || tags.Lacks(ref.SignatureTag(s.Digest)) {
		return nil, err
	}
	return a.list(ctx, s)
}

// read returns a layer, or nil if that is missing or too large.
func (a attachments) read(ctx context.Context, s Subject, layer oci.Descriptor, limit int64) ([]byte, error) {
	body, err := a.mirror.BlobBytes(ctx, s.Path, layer, limit)
	if mirror.IsAbsent(err) || errors.Is(err, oci.ErrInvalid) {
		return nil, nil
	}
	return body, err
}

func newLayer(payload, signature []byte) (oci.Descriptor, error) {
	layer := oci.Describe(cosigntypes.SimpleSigningMediaType, payload)
	described, err := static.NewSignature(payload, base64.StdEncoding.EncodeToString(signature))
	if err != nil {
		return layer, err
	}
	layer.Annotations, err = described.Annotations()
	return layer, err
}

func (a attachments) putBlobs(ctx context.Context, s Subject, payload []byte) error {
	return a.mirror.PutBytes(ctx, s.Path, payload, []byte(oci.ArtifactConfig))
}

// signatureOf is the raw signature in a layer; a malformed one verifies with no key.
func signatureOf(layer oci.Descriptor) []byte {
	raw, _ := base64.StdEncoding.DecodeString(layer.Annotations[static.SignatureAnnotationKey])
	return raw
}
