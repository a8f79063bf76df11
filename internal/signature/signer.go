package signature

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sigstore/cosign/v2/pkg/oci/static"
	cosigntypes "github.com/sigstore/cosign/v2/pkg/types"
	"github.com/sigstore/sigstore/pkg/signature/payload"
	"golang.org/x/sync/errgroup"

	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Claims are what a signature says of its subject besides the digest: cosign's annotations.
type Claims struct {
	Type        string `json:"recatalog.io/type,omitempty"`
	Destination string `json:"recatalog.io/destination,omitempty"`
	Catalog     string `json:"recatalog.io/catalog,omitempty"`
}

// Subject is one manifest in the mirror.
type Subject struct {
	Path, Digest string
	Claims       Claims
}

// statement is cosign's simple signing payload. It holds no time, so a rerun makes the same one.
type statement struct {
	Critical payload.Critical `json:"critical"`
	Optional *Claims          `json:"optional"`
}

const maxStatement = 64 << 10

// ErrUnsigned means that no trusted key has signed the subject.
var ErrUnsigned = errors.New("no trusted key has signed it")

// Notary signs and verifies within one mirror. It is safe for concurrent use.
type Notary struct {
	Keys   *Keys
	Mirror *mirror.Mirror

	signed  parallel.Once[Subject, struct{}]
	written atomic.Int64
}

// Written counts the signatures that this Notary has stored.
func (n *Notary) Written() int { return int(n.written.Load()) }

// Signed says whether this Notary has made sure of its own signature on the subject.
func (n *Notary) Signed(s Subject) bool { return n.signed.Succeeded(s) }

// SignImage signs an image and each manifest below it, since some runtimes check only the platform's.
func (n *Notary) SignImage(ctx context.Context, image model.Image) error {
	for _, digest := range image.Digests() {
		if err := n.Sign(ctx, Subject{Path: image.Path, Digest: digest}); err != nil {
			return err
		}
	}
	return nil
}

// Sign adds our signature unless it is there. Other keys' signatures stay.
func (n *Notary) Sign(ctx context.Context, s Subject) error {
	if err := n.Keys.CanSign(); err != nil {
		return err
	}
	return n.signed.Run(ctx, s, func() error {
		listing, err := n.Mirror.Listed(ctx, s.Path)
		if err != nil {
			return err
		}
		var layers []oci.Descriptor
		if !listing.Lacks(ref.SignatureTag(s.Digest)) {
			if layers, err = n.layers(ctx, s); err != nil {
				return err
			}
		}
		body, err := n.statement(s)
		if err != nil {
			return err
		}
		for _, layer := range layers {
			if layer.Digest == ref.Digest(body) && slices.Contains(n.signers(layer, body), n.Keys.own) {
				return n.repair(ctx, s, body)
			}
		}
		return n.write(ctx, s, body, layers)
	})
}

func (n *Notary) statement(s Subject) ([]byte, error) {
	said := statement{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: n.Mirror.Layout.PullAs.Join(s.Path).Name()},
		Image:    payload.Image{DockerManifestDigest: s.Digest},
		Type:     payload.CosignSignatureType,
	}}
	if s.Claims != (Claims{}) {
		said.Optional = &s.Claims
	}
	return json.Marshal(said)
}

// repair makes sure, when the mirror is not taken on trust, of the blobs below a signature that exists.
func (n *Notary) repair(ctx context.Context, s Subject, body []byte) error {
	if !n.Mirror.Recheck {
		return nil
	}
	return n.putBlobs(ctx, s, body)
}

func (n *Notary) putBlobs(ctx context.Context, s Subject, body []byte) error {
	var group errgroup.Group
	for _, blob := range [][]byte{body, []byte(oci.ArtifactConfig)} {
		group.Go(func() error { return n.Mirror.PutBytes(ctx, s.Path, blob) })
	}
	return group.Wait()
}

func (n *Notary) write(ctx context.Context, s Subject, body []byte, others []oci.Descriptor) error {
	raw, err := n.Keys.signer.SignMessage(bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("signing: %w", err)
	}
	signature, err := static.NewSignature(body, base64.StdEncoding.EncodeToString(raw))
	if err != nil {
		return err
	}
	layer := oci.Describe(cosigntypes.SimpleSigningMediaType, body)
	if layer.Annotations, err = signature.Annotations(); err != nil {
		return err
	}
	if err := n.putBlobs(ctx, s, body); err != nil {
		return err
	}
	if err := n.Mirror.Tag(ctx, s.Path, ref.SignatureTag(s.Digest), oci.Artifact("", append(others, layer)...), len(others) > 0); err != nil {
		return err
	}
	n.written.Add(1)
	return nil
}

// layers lists a subject's signatures, whoever made them.
func (n *Notary) layers(ctx context.Context, s Subject) ([]oci.Descriptor, error) {
	manifest, err := n.Mirror.Manifest(ctx, s.Path, ref.SignatureTag(s.Digest))
	if mirror.IsAbsent(err) || errors.Is(err, oci.ErrInvalid) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return manifest.Layers, nil
}

func (n *Notary) signers(layer oci.Descriptor, body []byte) (fingerprints []string) {
	raw, err := base64.StdEncoding.DecodeString(layer.Annotations[static.SignatureAnnotationKey])
	if err != nil {
		return nil
	}
	for fingerprint, key := range n.Keys.trusted {
		if key.VerifySignature(bytes.NewReader(raw), bytes.NewReader(body)) == nil {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints
}

// Verify returns the fingerprints of the trusted keys that have signed the subject with exactly its claims, or ErrUnsigned.
func (n *Notary) Verify(ctx context.Context, s Subject) ([]string, error) {
	if err := n.Keys.CanVerify(); err != nil {
		return nil, err
	}
	layers, err := n.layers(ctx, s)
	if err != nil {
		return nil, err
	}
	var signers []string
	for _, layer := range layers {
		if layer.Size > maxStatement {
			continue
		}
		body, err := n.Mirror.Client.BlobBytes(ctx, n.Mirror.Repo(s.Path), layer, maxStatement)
		if mirror.IsAbsent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		said := statement{Optional: &Claims{}}
		if json.Unmarshal(body, &said) != nil || said.Critical.Image.DockerManifestDigest != s.Digest {
			continue
		}
		if said.Optional == nil && s.Claims == (Claims{}) || said.Optional != nil && *said.Optional == s.Claims {
			signers = append(signers, n.signers(layer, body)...)
		}
	}
	if len(signers) == 0 {
		return nil, ErrUnsigned
	}
	slices.Sort(signers)
	return slices.Compact(signers), nil
}
