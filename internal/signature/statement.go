package signature

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/sigstore/cosign/v2/pkg/oci/static"
	cosigntypes "github.com/sigstore/cosign/v2/pkg/types"
	"github.com/sigstore/sigstore/pkg/signature/dsse"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/trust"
)

const maxEnvelope = 64 << 20

// statement is in-toto's.
type statement struct {
	Type          string             `json:"_type"`
	Subject       []statementSubject `json:"subject"`
	PredicateType string             `json:"predicateType"`
	Predicate     json.RawMessage    `json:"predicate"`
}

type statementSubject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

// seal returns a DSSE envelope with a statement about the subject.
func (k *keySigner) seal(ctx context.Context, s Subject, predicateType string, predicate json.RawMessage) ([]byte, error) {
	body, err := json.Marshal(statement{"https://in-toto.io/Statement/v1",
		[]statementSubject{{k.mirror.Layout.PullAs.Join(s.Path).Name(), map[string]string{"sha256": ref.Hex(s.Digest)}}}, predicateType, predicate})
	if err != nil {
		return nil, err
	}
	envelope, err := dsse.WrapSigner(k.keys.private, cosigntypes.IntotoPayloadType).SignMessage(bytes.NewReader(body), options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return envelope, nil
}

// isSealed says whether this key has made an envelope, with such a statement about the subject.
func (k *keySigner) isSealed(envelope []byte, s Subject, predicateType string) bool {
	var parsed struct{ Payload []byte }
	var said statement
	return dsse.WrapVerifier(k.keys.trusted[k.keys.own]).VerifySignature(bytes.NewReader(envelope), nil) == nil &&
		json.Unmarshal(envelope, &parsed) == nil && json.Unmarshal(parsed.Payload, &said) == nil && said.PredicateType == predicateType &&
		slices.ContainsFunc(said.Subject, func(subject statementSubject) bool { return subject.Digest["sha256"] == ref.Hex(s.Digest) })
}

func (k *keySigner) Attest(ctx context.Context, s Subject, predicateType string, predicate json.RawMessage) (wrote bool, err error) {
	tag := model.Attachment{Subject: s.Digest, Kind: model.Attestations}.Tag()
	existing, err := k.mirror.Layers(ctx, s.Path, tag)
	if err != nil {
		return false, err
	}
	for _, layer := range existing {
		envelope, err := k.read(ctx, s, layer, maxEnvelope)
		if err != nil || k.isSealed(envelope, s, predicateType) {
			return false, err
		}
	}
	envelope, err := k.seal(ctx, s, predicateType, predicate)
	if err != nil {
		return false, err
	}
	if err := k.mirror.PutBytes(ctx, s.Path, envelope); err != nil {
		return false, err
	}
	layer := oci.Describe(cosigntypes.DssePayloadType, envelope)
	layer.Annotations = map[string]string{static.SignatureAnnotationKey: "", "predicateType": predicateType}
	err = k.mirror.Merge(ctx, s.Path, tag, oci.Artifact("", layer))
	return err == nil, err
}

// sigstoreBundle is the form that one has for a key, with no log entry and no timestamp.
type sigstoreBundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope json.RawMessage `json:"dsseEnvelope"`
}

// keyAnnotation spares reading the other signers' bundles.
const keyAnnotation = "recatalog.io/key"

func (k *keySigner) SignAsBundle(ctx context.Context, s Subject) (wrote bool, err error) {
	has, err := k.hasBundle(ctx, s)
	if has || err != nil {
		return false, err
	}
	subject, err := k.mirror.Manifest(ctx, s.Path, s.Digest)
	if err != nil {
		return false, err
	}
	bundle := sigstoreBundle{MediaType: trust.BundleType}
	fingerprint, _ := hex.DecodeString(ref.Hex(k.keys.own)) // it is a digest
	bundle.Material.PublicKey.Hint = base64.StdEncoding.EncodeToString(fingerprint)
	bundle.Envelope, err = k.seal(ctx, s, trust.SignaturePredicate, json.RawMessage("{}"))
	if err != nil {
		return false, err
	}
	data, err := json.Marshal(bundle)
	if err != nil {
		return false, err
	}
	const emptyType types.MediaType = "application/vnd.oci.empty.v1+json"
	empty := []byte("{}")
	manifest := oci.Build(oci.Content{MediaType: types.OCIManifestSchema1, ArtifactType: trust.BundleType, Subject: new(subject.Descriptor()),
		Config: new(oci.Describe(emptyType, empty)), Layers: []oci.Descriptor{oci.Describe(trust.BundleType, data)},
		Annotations: map[string]string{"dev.sigstore.bundle.content": "dsse-envelope", trust.PredicateAnnotation: trust.SignaturePredicate, keyAnnotation: k.keys.own}})
	if err := k.mirror.PutImage(ctx, s.Path, manifest, data, empty); err != nil {
		return false, err
	}
	return true, k.mirror.ListReferrer(ctx, s.Path, manifest) // a key that signs alike each time makes the manifest of a run that was killed
}

func (k *keySigner) hasBundle(ctx context.Context, s Subject) (bool, error) {
	referrers, err := k.mirror.Referrers(ctx, s.Path, s.Digest)
	for _, referrer := range referrers {
		if len(referrer.Annotations) > 0 && referrer.Annotations[keyAnnotation] != k.keys.own {
			continue
		}
		manifest, err := k.mirror.Manifest(ctx, s.Path, referrer.Digest)
		if mirror.IsAbsent(err) || errors.Is(err, oci.ErrInvalid) || err == nil && !trust.IsBundle(manifest) {
			continue
		} else if err != nil {
			return false, err
		}
		data, err := k.read(ctx, s, manifest.Layers[0], maxPayload)
		var bundle sigstoreBundle
		if err != nil || json.Unmarshal(data, &bundle) == nil && k.isSealed(bundle.Envelope, s, trust.SignaturePredicate) {
			return err == nil, err
		}
	}
	return false, err
}
