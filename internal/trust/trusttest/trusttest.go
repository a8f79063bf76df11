// Package trusttest signs as a publisher would, in both of cosign's formats: with a key, or keyless with a Sigstore of its own.
package trusttest

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/sigstore/cosign/v2/pkg/oci/static"
	cosigntypes "github.com/sigstore/cosign/v2/pkg/types"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/trust"
)

// Issuer is that of every keyless Signer.
const Issuer = "https://accounts.example.com"

// Signer is one publisher.
type Signer struct {
	File string // its public key, or for a keyless one the trusted root

	t        *testing.T
	key      signature.Signer
	sigstore *ca.VirtualSigstore
	leaf     *x509.Certificate
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		expect.NoError(t, err)
		return value
	}
}

func save(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	expect.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// NewKey makes a Signer with a key.
func NewKey(t *testing.T) *Signer {
	key, private, err := signature.NewDefaultECDSASignerVerifier()
	expect.NoError(t, err)
	return &Signer{t: t, key: key, File: save(t, "vendor.pub", must(cryptoutils.MarshalPublicKeyToPEM(private.Public()))(t))}
}

// NewKeyless makes a Signer with a certificate authority and a transparency log.
func NewKeyless(t *testing.T, identity string) *Signer {
	s := &Signer{t: t, sigstore: must(ca.NewVirtualSigstore())(t)}
	leaf, private, err := s.sigstore.GenerateLeafCert(identity, Issuer)
	expect.NoError(t, err)
	s.leaf, s.key = leaf, must(signature.LoadSigner(private, crypto.SHA256))(t)
	s.File = s.TrustedRoot(false)
	return s
}

// TrustedRoot writes the file. The certificate is in no CT log, so a root that has one rejects it.
func (s *Signer) TrustedRoot(withCTLog bool) string {
	withIDs := func(logs map[string]*root.TransparencyLog) map[string]*root.TransparencyLog {
		for id, log := range logs {
			log.ID = must(hex.DecodeString(id))(s.t)
		}
		return logs
	}
	var ctLogs map[string]*root.TransparencyLog
	if withCTLog {
		ctLogs = withIDs(s.sigstore.CTLogs())
	}
	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01, s.sigstore.FulcioCertificateAuthorities(), ctLogs, nil, withIDs(s.sigstore.RekorLogs())))(s.t)
	return save(s.t, "trusted_root.json", must(trusted.MarshalJSON())(s.t))
}

// Artifact is a manifest with its blobs, and the tag that it belongs under, if any.
type Artifact struct {
	Tag      string
	Manifest *oci.Manifest
	Blobs    [][]byte
}

var encode = base64.StdEncoding.EncodeToString

func (s *Signer) leafPEM() []byte { return must(cryptoutils.MarshalCertificateToPEM(s.leaf))(s.t) }

func (s *Signer) logEntry(body []byte) (tlog.RekorPayload, []byte) {
	entry := tlog.RekorPayload{Body: encode(body), IntegratedTime: time.Now().Unix(), LogID: must(s.sigstore.RekorLogID())(s.t)}
	return entry, must(s.sigstore.RekorSignPayload(entry))(s.t)
}

// InTag signs as cosign 2 does.
func (s *Signer) InTag(digest string) Artifact {
	payload := fmt.Appendf(nil, `{"critical":{"identity":{"docker-reference":"vendor"},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"},"optional":null}`, digest)
	signed := encode(must(s.key.SignMessage(bytes.NewReader(payload)))(s.t))
	layer := oci.Describe(cosigntypes.SimpleSigningMediaType, payload)
	layer.Annotations = map[string]string{static.SignatureAnnotationKey: signed}
	if s.leaf != nil {
		entry, promise := s.logEntry(fmt.Appendf(nil, `{"apiVersion":"0.0.1","kind":"hashedrekord","spec":{"data":{"hash":{"algorithm":"sha256","value":%q}},"signature":{"content":%q,"publicKey":{"content":%q}}}}`,
			ref.Hex(layer.Digest), signed, encode(s.leafPEM())))
		layer.Annotations[static.CertificateAnnotationKey] = string(s.leafPEM())
		layer.Annotations[static.BundleAnnotationKey] = fmt.Sprintf(`{"SignedEntryTimestamp":%q,"Payload":%s}`, encode(promise), must(json.Marshal(entry))(s.t))
	}
	manifest := oci.Artifact("", layer)
	return Artifact{ref.SignatureTag(digest), manifest, [][]byte{payload, []byte(oci.ArtifactConfig)}}
}

// AsBundle signs or attests as cosign 3 does.
func (s *Signer) AsBundle(digest, predicateType string) Artifact {
	statement := fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":%q,"predicate":{}}`, ref.Hex(digest), predicateType)
	envelope := must(dsse.WrapSigner(s.key, cosigntypes.IntotoPayloadType).SignMessage(bytes.NewReader(statement)))(s.t)
	material := `{"publicKey":{"hint":"vendor"}}`
	if s.leaf != nil {
		material = s.keylessMaterial(statement, envelope)
	}
	data := fmt.Appendf(nil, `{"mediaType":%q,"verificationMaterial":%s,"dsseEnvelope":%s}`, trust.BundleType, material, envelope)
	manifest := oci.Build(oci.Content{MediaType: types.OCIManifestSchema1, ArtifactType: trust.BundleType, Config: new(oci.Describe("application/vnd.oci.empty.v1+json", []byte("{}"))),
		Layers: []oci.Descriptor{oci.Describe(trust.BundleType, data)}, Subject: &oci.Descriptor{MediaType: types.OCIImageIndex, Digest: digest, Size: 1}})
	return Artifact{Manifest: manifest, Blobs: [][]byte{data, []byte("{}")}}
}

func (s *Signer) keylessMaterial(statement, envelope []byte) string {
	var parsed struct{ Signatures []struct{ Sig string } }
	expect.NoError(s.t, json.Unmarshal(envelope, &parsed))
	body := fmt.Appendf(nil, `{"apiVersion":"0.0.1","kind":"dsse","spec":{"envelopeHash":{"algorithm":"sha256","value":%q},"payloadHash":{"algorithm":"sha256","value":%q},"signatures":[{"signature":%q,"verifier":%q}]}}`,
		ref.Hex(ref.Digest(envelope)), ref.Hex(ref.Digest(statement)), parsed.Signatures[0].Sig, encode(s.leafPEM()))
	entry, promise := s.logEntry(body)
	proof := must(s.sigstore.GetInclusionProof(body))(s.t)
	fromHex := func(text string) string { return encode(must(hex.DecodeString(text))(s.t)) }
	return fmt.Sprintf(`{"certificate":{"rawBytes":%q},"tlogEntries":[{"logIndex":"0","logId":{"keyId":%q},"kindVersion":{"kind":"dsse","version":"0.0.1"},"integratedTime":"%d",`+
		`"inclusionPromise":{"signedEntryTimestamp":%q},"inclusionProof":{"logIndex":"0","rootHash":%q,"treeSize":"1","checkpoint":{"envelope":%s}},"canonicalizedBody":%q}]}`,
		encode(s.leaf.Raw), fromHex(entry.LogID), entry.IntegratedTime, encode(promise), fromHex(*proof.RootHash), must(json.Marshal(*proof.Checkpoint))(s.t), encode(body))
}
