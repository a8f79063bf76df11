package pipelinetest

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/signature"
)

// Keys is a signature.Signer and a signature.Verifier that keeps its signatures in
// memory, since a real key is slow to open. The mirror gets only their tags. It trusts every key that has signed.
type Keys struct {
	Key    string           // the fingerprint of the key that signs
	Faults map[string]error // by digest, what Sign returns

	mirror  *Store
	mu      sync.Mutex
	signers map[signature.Subject][]string
	asked   []signature.Subject
}

// Sign implements signature.Signer.
func (k *Keys) Sign(ctx context.Context, s signature.Subject, also ...signature.Claims) (bool, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.asked = append(k.asked, s)
	if err := k.Faults[s.Digest]; err != nil || slices.Contains(k.signers[s], k.Key) {
		return false, err
	}
	for _, claims := range append([]signature.Claims{s.Claims}, also...) {
		s.Claims = claims
		k.signers[s] = append(k.signers[s], k.Key)
	}
	tag := signatureTag(s)
	manifest := oci.Index(types.OCIImageIndex, nil)
	return true, k.mirror.repo(tag).PutManifest(ctx, tag, manifest)
}

// SignAsBundle implements signature.Signer, and stores nothing.
func (k *Keys) SignAsBundle(context.Context, signature.Subject) (bool, error) { return false, nil }

// Attest implements signature.Signer, and stores nothing.
func (k *Keys) Attest(context.Context, signature.Subject, string, json.RawMessage) (bool, error) {
	return false, nil
}

func signatureTag(s signature.Subject) ref.Image {
	repository, _ := ref.ParsePrefix(Repository) // it is valid
	return repository.Join(s.Path).Tagged(ref.SignatureTag(s.Digest))
}

// Fingerprint implements signature.Signer.
func (k *Keys) Fingerprint() string { return k.Key }

// Verify implements signature.Verifier.
func (k *Keys) Verify(_ context.Context, s signature.Subject) ([]string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.signers[s]) == 0 {
		return nil, signature.ErrUnsigned
	}
	return slices.Clone(k.signers[s]), nil
}

// Fingerprints implements signature.Verifier.
func (k *Keys) Fingerprints() []string { return []string{k.Key} }

// TakeCalls lists, in order, what Sign was called for since the last TakeCalls.
func (k *Keys) TakeCalls() []signature.Subject {
	k.mu.Lock()
	defer k.mu.Unlock()
	asked := k.asked
	k.asked = nil
	return asked
}

// RemoveSignatures removes the signatures of the subjects that match, and leaves their tags.
func (k *Keys) RemoveSignatures(matches func(signature.Subject) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.signers, func(s signature.Subject, _ []string) bool { return matches(s) })
}
