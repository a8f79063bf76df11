package signature

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/recatalog/recatalog/internal/mirror"
)

type keyVerifier struct {
	attachments
	keys *Keys
}

// Verifier checks the signatures in m against the public keys, and the private key's own.
func (k *Keys) Verifier(m *mirror.Mirror) Verifier { return keyVerifier{attachments{m}, k} }

func (k keyVerifier) Fingerprints() []string { return slices.Sorted(maps.Keys(k.keys.trusted)) }

func (k keyVerifier) Verify(ctx context.Context, s Subject) ([]string, error) {
	if err := k.keys.CanVerify(); err != nil {
		return nil, err
	}
	layers, err := k.list(ctx, s)
	if err != nil {
		return nil, err
	}
	var signers []string
	for _, layer := range layers {
		body, err := k.read(ctx, s, layer, maxPayload)
		if err != nil {
			return nil, err
		}
		if !describes(body, s) {
			continue
		}
		for fingerprint := range k.keys.trusted {
			if k.keys.verifies(fingerprint, signatureOf(layer), body) {
				signers = append(signers, fingerprint)
			}
		}
	}
	if len(signers) == 0 {
		return nil, ErrUnsigned
	}
	slices.Sort(signers)
	return slices.Compact(signers), nil
}

// describes says whether a payload is about the subject, with exactly its claims.
func describes(body []byte, s Subject) bool {
	var signed simpleSigning
	if err := json.Unmarshal(body, &signed); err != nil {
		return false
	}
	return signed.Critical.Image.DockerManifestDigest == s.Digest && *cmp.Or(signed.Optional, &Claims{}) == s.Claims
}
