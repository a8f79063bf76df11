// Package signature signs and verifies with cosign keys. It contacts no Sigstore service.
package signature

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sigstore/sigstore/pkg/signature/payload"
)

// Signer signs manifests in the mirror. It is safe for concurrent use.
type Signer interface {
	// Sign adds a signature unless this key's is there, and says whether this call wrote one. Other keys' signatures stay.
	// Each of also gets a signature too, in the same write, since tags may be immutable.
	Sign(ctx context.Context, s Subject, also ...Claims) (wrote bool, err error)
	// SignAsBundle is Sign in cosign 3's format, which that reads in place of the other as soon as anyone has used it for the subject.
	SignAsBundle(ctx context.Context, s Subject) (wrote bool, err error)
	// Attest adds an in-toto statement, unless this key has made one of that type.
	Attest(ctx context.Context, s Subject, predicateType string, predicate json.RawMessage) (wrote bool, err error)
	// Fingerprint identifies the key.
	Fingerprint() string
}

// Verifier checks signatures against the trusted keys. It is safe for concurrent use.
type Verifier interface {
	// Verify returns the fingerprints of the keys that have signed the subject with exactly its claims, or ErrUnsigned.
	Verify(ctx context.Context, s Subject) ([]string, error)
	// Fingerprints lists the trusted keys.
	Fingerprints() []string
}

// ErrUnsigned means that no trusted key has signed the subject.
var ErrUnsigned = errors.New("no trusted key has signed it")

// Subject is one manifest in the mirror.
type Subject struct {
	Path, Digest string
	Claims       Claims
}

// Claims are what a signature says of its subject besides the digest: cosign's annotations.
type Claims struct {
	Type        string `json:"recatalog.io/type,omitempty"`
	Destination string `json:"recatalog.io/destination,omitempty"`
	Catalog     string `json:"recatalog.io/catalog,omitempty"`
}

// simpleSigning is cosign's payload. It holds no time, so a rerun makes the same one.
type simpleSigning struct {
	Critical payload.Critical `json:"critical"`
	Optional *Claims          `json:"optional"`
}
