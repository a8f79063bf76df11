package signature

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sigstore/sigstore/pkg/signature/options"
	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
)

type keySigner struct {
	attachments
	keys   *Keys
	signed parallel.Once[Subject, struct{}]
}

// Signer signs in m with the private key. The error says why that key is not available.
func (k *Keys) Signer(m *mirror.Mirror) (Signer, error) {
	if k.privateErr != nil {
		return nil, k.privateErr
	}
	return &keySigner{attachments: attachments{m}, keys: k}, nil
}

func (k *keySigner) Fingerprint() string { return k.keys.own }

func (k *keySigner) Sign(ctx context.Context, s Subject, also ...Claims) (wrote bool, err error) {
	err = k.signed.Run(ctx, s, func() error {
		existing, err := k.listCached(ctx, s)
		if err != nil {
			return err
		}
		var layers []oci.Descriptor
		for _, claims := range append([]Claims{s.Claims}, also...) {
			layer, err := k.sign(ctx, Subject{s.Path, s.Digest, claims}, existing)
			if err != nil {
				return err
			}
			if layer != nil {
				layers = append(layers, *layer)
			}
		}
		if len(layers) == 0 {
			return nil
		}
		err = k.mirror.Merge(ctx, s.Path, ref.SignatureTag(s.Digest), oci.Artifact("", layers...))
		wrote = err == nil
		return err
	})
	return wrote, err
}

// sign stores a payload, and returns its signature as a layer, or nil if existing has it.
func (k *keySigner) sign(ctx context.Context, s Subject, existing []oci.Descriptor) (*oci.Descriptor, error) {
	body, err := k.newPayload(s)
	if err != nil {
		return nil, err
	}
	for _, layer := range existing {
		if layer.Digest != ref.Digest(body) || !k.keys.verifies(k.keys.own, signatureOf(layer), body) {
			continue
		}
		if k.mirror.Recheck {
			return nil, k.putBlobs(ctx, s, body)
		}
		return nil, nil
	}
	signature, err := k.keys.private.SignMessage(bytes.NewReader(body), options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	layer, err := newLayer(body, signature)
	if err != nil {
		return nil, err
	}
	return &layer, k.putBlobs(ctx, s, body)
}

func (k *keySigner) newPayload(s Subject) ([]byte, error) {
	body := simpleSigning{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: k.mirror.Layout.PullAs.Join(s.Path).Name()},
		Image:    payload.Image{DockerManifestDigest: s.Digest},
		Type:     payload.CosignSignatureType,
	}}
	if s.Claims != (Claims{}) {
		body.Optional = &s.Claims
	}
	return json.Marshal(body)
}
