package signature

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/recatalog/recatalog/internal/mirror"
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

func (k *keySigner) Sign(ctx context.Context, s Subject) (wrote bool, err error) {
	err = k.signed.Run(ctx, s, func() (err error) {
		wrote, err = k.sign(ctx, s)
		return err
	})
	return wrote, err
}

func (k *keySigner) sign(ctx context.Context, s Subject) (wrote bool, err error) {
	existing, err := k.listCached(ctx, s)
	if err != nil {
		return false, err
	}
	body, err := k.newPayload(s)
	if err != nil {
		return false, err
	}
	for _, layer := range existing {
		if layer.Digest != ref.Digest(body) || !k.keys.verifies(k.keys.own, signatureOf(layer), body) {
			continue
		}
		if k.mirror.Recheck {
			return false, k.putBlobs(ctx, s, body)
		}
		return false, nil
	}
	signature, err := k.keys.private.SignMessage(bytes.NewReader(body))
	if err != nil {
		return false, fmt.Errorf("signing: %w", err)
	}
	err = k.add(ctx, s, body, signature)
	return err == nil, err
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
