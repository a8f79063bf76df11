package trust

import (
	"context"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	cosignbundle "github.com/sigstore/cosign/v2/pkg/cosign/bundle"
	"github.com/sigstore/cosign/v2/pkg/oci/static"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var (
	errOtherKey    = errors.New("it is signed, but not with that key")
	errOtherImage  = errors.New("a signature beside it is of another image")
	errAttestation = errors.New("it has an attestation, which is not a signature")
)

func (r *rule) keySigner(k key) string {
	return fmt.Sprintf("the key %s (%s)", filepath.Base(r.Key), k.fingerprint)
}

func certificateSigner(summary certificate.Summary) string {
	return summary.SubjectAlternativeName + " at " + summary.Issuer
}

// checkLayer checks one signature in cosign 2's format. A keyless one needs the proof of each kind of log that the trusted root has.
func (r *rule) checkLayer(ctx context.Context, digest string, layer oci.Descriptor, payload []byte) (signer string, err error) {
	subject := v1.Hash{Algorithm: "sha256", Hex: ref.Hex(digest)}
	var proofs []static.Option
	timestamp := layer.Annotations[static.RFC3161TimestampAnnotationKey]
	if r.root != nil {
		proofs, err = proofsOf(layer)
		if err != nil {
			return "", fmt.Errorf("a signature is malformed: %w", err)
		}
	}
	signature, err := static.NewSignature(payload, layer.Annotations[static.SignatureAnnotationKey], proofs...)
	if err != nil {
		return "", err
	}
	if cosign.SimpleClaimVerifier(signature, subject, nil) != nil {
		return "", errOtherImage
	}
	for _, k := range r.keys {
		if _, err := cosign.VerifyImageSignature(ctx, signature, subject, &cosign.CheckOpts{SigVerifier: k.verifier, IgnoreTlog: true, Offline: true}); err == nil {
			return r.keySigner(k), nil
		}
	}
	if r.root == nil {
		return "", errOtherKey
	}
	leaf, err := signature.Cert()
	if err != nil || leaf == nil {
		return "", errors.New("it is signed with a key, and has no certificate")
	}
	hasLog := len(r.root.RekorLogs()) > 0
	_, err = cosign.VerifyImageSignature(ctx, signature, subject, &cosign.CheckOpts{
		TrustedMaterial: r.root, Offline: true, Identities: []cosign.Identity{{SubjectRegExp: r.Identity, Issuer: r.Issuer}},
		IgnoreTlog: !hasLog, IgnoreSCT: len(r.root.CTLogs()) == 0, UseSignedTimestamps: !hasLog && timestamp != ""})
	return describeKeyless(leaf, err)
}

func proofsOf(layer oci.Descriptor) (proofs []static.Option, err error) {
	if leaf := layer.Annotations[static.CertificateAnnotationKey]; leaf != "" {
		if certificates, err := cryptoutils.UnmarshalCertificatesFromPEM([]byte(leaf)); err != nil || len(certificates) == 0 { // cosign would index the first
			return nil, errors.New("its certificate is not PEM")
		}
		proofs = append(proofs, static.WithCertChain([]byte(leaf), []byte(layer.Annotations[static.ChainAnnotationKey])))
	}
	if text := layer.Annotations[static.BundleAnnotationKey]; text != "" {
		entry := &cosignbundle.RekorBundle{}
		if err := json.Unmarshal([]byte(text), entry); err != nil {
			return nil, err
		}
		if _, isText := entry.Payload.Body.(string); !isText { // cosign would assert that
			return nil, errors.New("its log entry has no body")
		}
		proofs = append(proofs, static.WithBundle(entry))
	}
	if text := layer.Annotations[static.RFC3161TimestampAnnotationKey]; text != "" {
		timestamp := &cosignbundle.RFC3161Timestamp{}
		err = json.Unmarshal([]byte(text), timestamp)
		proofs = append(proofs, static.WithRFC3161Timestamp(timestamp))
	}
	return proofs, err
}

func describeKeyless(leaf *x509.Certificate, failure error) (signer string, err error) {
	summary, err := certificate.SummarizeCertificate(leaf)
	if err != nil {
		return "", fmt.Errorf("a certificate is malformed: %w", err)
	}
	if failure != nil {
		return "", fmt.Errorf("the signature that claims to be of %s is not accepted: %w", certificateSigner(summary), failure)
	}
	return certificateSigner(summary), nil
}

// checkBundle is checkLayer for cosign 3's format.
func (r *rule) checkBundle(digest string, data []byte) (signer string, err error) {
	var signed bundle.Bundle
	if err := signed.UnmarshalJSON(data); err != nil {
		return "", fmt.Errorf("a signature is malformed: %w", err)
	}
	raw, _ := hex.DecodeString(ref.Hex(digest)) // it is a digest
	subject := verify.WithArtifactDigest("sha256", raw)
	if envelope, err := signed.Envelope(); err == nil {
		statement, err := envelope.Statement()
		if err != nil || statement.GetPredicateType() != SignaturePredicate {
			return "", errAttestation
		}
	}
	for _, k := range r.keys {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(k.verifier, time.Time{}, time.Time{}), nil
		})
		if verifyBundle(&signed, trusted, verify.NewPolicy(subject, verify.WithKey()), verify.WithNoObserverTimestamps()) == nil {
			return r.keySigner(k), nil
		}
	}
	if r.root == nil {
		return "", errOtherKey
	}
	content, err := signed.VerificationContent()
	if err != nil || content.Certificate() == nil {
		return "", errors.New("it is signed with a key, and has no certificate")
	}
	identity, err := verify.NewShortCertificateIdentity(r.Issuer, "", "", r.Identity)
	if err != nil {
		return "", err
	}
	proofs := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(r.root.RekorLogs()) > 0 {
		proofs = append(proofs, verify.WithTransparencyLog(1))
	} else if len(r.root.TimestampingAuthorities()) == 0 {
		proofs = []verify.VerifierOption{verify.WithCurrentTime()}
	}
	if len(r.root.CTLogs()) > 0 {
		proofs = append(proofs, verify.WithSignedCertificateTimestamps(1))
	}
	return describeKeyless(content.Certificate(), verifyBundle(&signed, r.root, verify.NewPolicy(subject, verify.WithCertificateIdentity(identity)), proofs...))
}

func verifyBundle(signed *bundle.Bundle, trusted root.TrustedMaterial, policy verify.PolicyBuilder, proofs ...verify.VerifierOption) error {
	verifier, err := verify.NewVerifier(trusted, proofs...)
	if err == nil {
		_, err = verifier.Verify(signed, policy)
	}
	return err
}
