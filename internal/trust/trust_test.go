package trust_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sigstore/cosign/v2/pkg/oci/static"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/trust"
	"github.com/recatalog/recatalog/internal/trust/trusttest"
)

const (
	repo     = "quay.io/acme/db"
	identity = "release@acme.example"
)

var digest, otherDigest = ref.Digest([]byte("image")), ref.Digest([]byte("other"))

func load(t *testing.T, rules ...config.TrustRule) *trust.Policy {
	t.Helper()
	policy, err := trust.Load(&config.Config{Trust: rules})
	expect.NoError(t, err)
	return policy
}

func holding(t *testing.T, artifacts ...trusttest.Artifact) *pipelinetest.Store {
	s := pipelinetest.NewStore(t)
	for _, a := range artifacts {
		name := repo + "@" + a.Manifest.Digest
		if a.Tag != "" {
			name = repo + ":" + ref.SignatureTag(digest)
		}
		s.Put(name, a.Manifest, a.Blobs...)
	}
	return s
}

func verify(t *testing.T, rule config.TrustRule, source store.Source) (string, error) {
	t.Helper()
	rule.Images = "quay.io"
	image := pipelinetest.Parse(t, repo+"@"+digest)
	verified, err := load(t, rule).For(image).Verify(t.Context(), source, image)
	return verified.Signer, err
}

func TestSignaturesInBothFormats(t *testing.T) {
	key, keyless := trusttest.NewKey(t), trusttest.NewKeyless(t, identity)
	byKey := config.TrustRule{Key: key.File}
	byIdentity := func(pattern, issuer, root string) config.TrustRule {
		return config.TrustRule{Identity: pattern, Issuer: issuer, TrustedRoot: root}
	}
	right := byIdentity(`^release@acme\.example$`, trusttest.Issuer, keyless.File)
	for format, sign := range map[string]func(*trusttest.Signer, string) trusttest.Artifact{
		"tag": (*trusttest.Signer).InTag,
		"bundle": func(s *trusttest.Signer, signed string) trusttest.Artifact {
			a := s.AsBundle(signed, trust.SignaturePredicate)
			a.Manifest.Subject.Digest = digest
			a.Manifest = oci.Build(a.Manifest.Content)
			return a
		},
	} {
		for name, c := range map[string]struct {
			rule      config.TrustRule
			signature trusttest.Artifact
			signer    string
		}{
			"a key":                       {byKey, sign(key, digest), "the key vendor.pub (sha256:"},
			"an identity":                 {right, sign(keyless, digest), identity + " at " + trusttest.Issuer},
			"another key":                 {byKey, sign(trusttest.NewKey(t), digest), ""},
			"a certificate for a key":     {byKey, sign(keyless, digest), ""},
			"a key for an identity":       {right, sign(key, digest), ""},
			"another image's, by key":     {byKey, sign(key, otherDigest), ""},
			"another image's, keyless":    {right, sign(keyless, otherDigest), ""},
			"another identity":            {byIdentity("^ci@", trusttest.Issuer, keyless.File), sign(keyless, digest), ""},
			"another issuer":              {byIdentity(identity, "https://other.example.com", keyless.File), sign(keyless, digest), ""},
			"another authority":           {right, sign(trusttest.NewKeyless(t, identity), digest), ""},
			"no proof from the root's CT": {byIdentity(identity, trusttest.Issuer, keyless.TrustedRoot(true)), sign(keyless, digest), ""},
		} {
			signer, err := verify(t, c.rule, holding(t, c.signature))
			if c.signer == "" && !errors.Is(err, trust.ErrUntrusted) || c.signer != "" && (err != nil || !strings.HasPrefix(signer, c.signer)) {
				t.Errorf("%s, %s: got %q, %v", format, name, signer, err)
			}
		}
	}
	_, err := verify(t, byKey, holding(t, key.AsBundle(digest, "https://slsa.dev/provenance/v1")))
	expect.Contains(t, err.Error(), "trust[0] for quay.io", "an attestation, which is not a signature")
	_, err = verify(t, byKey, holding(t))
	expect.Contains(t, err.Error(), "it has no signature")
}

func TestKeylessSignatureWithAMalformedProofIsUntrusted(t *testing.T) {
	keyless := trusttest.NewKeyless(t, identity)
	for _, c := range [][2]string{
		{static.BundleAnnotationKey, ""}, {static.BundleAnnotationKey, "{"}, {static.BundleAnnotationKey, `{"Payload":{"body":7}}`}, {static.BundleAnnotationKey, `{"Payload":{"body":"e30="}}`},
		{static.CertificateAnnotationKey, " "}, {static.ChainAnnotationKey, "x"}, {static.SignatureAnnotationKey, "!"}, {static.RFC3161TimestampAnnotationKey, "["},
	} {
		a := keyless.InTag(digest)
		a.Manifest.Layers[0].Annotations[c[0]] = c[1]
		a.Manifest = oci.Build(a.Manifest.Content)
		if _, err := verify(t, config.TrustRule{Identity: identity, Issuer: trusttest.Issuer, TrustedRoot: keyless.File}, holding(t, a)); !errors.Is(err, trust.ErrUntrusted) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestFaultIsNeitherSignedNorUnsigned(t *testing.T) {
	key := trusttest.NewKey(t)
	for _, op := range []pipelinetest.Op{pipelinetest.Manifest, pipelinetest.Blob} {
		for _, signature := range []trusttest.Artifact{key.InTag(digest), key.AsBundle(digest, trust.SignaturePredicate)} {
			source := holding(t, signature)
			source.Fail(op, repo, store.ErrUnavailable)
			if _, err := verify(t, config.TrustRule{Key: key.File}, source); !errors.Is(err, store.ErrUnavailable) || errors.Is(err, trust.ErrUntrusted) {
				t.Errorf("%s: got %v", op, err)
			}
		}
	}
}

func TestClosestRuleWins(t *testing.T) {
	a, b := trusttest.NewKey(t).File, trusttest.NewKey(t).File
	policy := load(t, config.TrustRule{Images: "quay.io/acme/db", Key: a}, config.TrustRule{Images: "*", Key: a}, config.TrustRule{Images: "quay.io/acme/", Key: a},
		config.TrustRule{Images: "quay.io/acme", Key: b}, config.TrustRule{Images: "quay.io/acme/legacy", AllowUnsigned: true}, config.TrustRule{Images: "docker.io/library", Key: a})
	for image, want := range map[string]string{
		"quay.io/acme/db:1": "0", "quay.io/acme/db/backup": "0", "quay.io/acme/db2": "23", "quay.io/acme-corp/db": "1", "quay.io/acme/legacy": "", "busybox": "5",
	} {
		got := ""
		for _, part := range strings.Split(policy.For(pipelinetest.Parse(t, image)).String(), "trust[")[1:] {
			got += part[:1]
		}
		expect.EqualFor(t, image, got, want)
	}
}

func TestWrongFileIsAUsageError(t *testing.T) {
	key, keyless := trusttest.NewKey(t), trusttest.NewKeyless(t, identity)
	for says, rule := range map[string]config.TrustRule{"trust[0].key: open": {Key: "absent.pub"}, "no PEM public key": {Key: keyless.File}, "trust[0].trustedRoot": {TrustedRoot: key.File}} {
		_, err := trust.Load(&config.Config{Trust: []config.TrustRule{rule}})
		if !fault.IsUsage(err) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
