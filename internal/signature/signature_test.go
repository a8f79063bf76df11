package signature_test

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sigstore/cosign/v2/pkg/cosign"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/layout"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/signature"
)

type keyPair struct {
	keys   *signature.Keys
	public []byte
}

// keyPairs are made and opened once, since scrypt is slow on purpose. The second is saved as a Windows editor would.
var keyPairs = sync.OnceValues(func() (pairs [2]keyPair, err error) {
	dir, err := os.MkdirTemp("", "keys")
	if err != nil {
		return pairs, err
	}
	defer os.RemoveAll(dir)
	for n := range pairs {
		made, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte("password"), nil })
		if err != nil {
			return pairs, err
		}
		file, private := filepath.Join(dir, "cosign.key"), made.PrivateBytes
		if n == 1 {
			private = windows(private)
		}
		err = os.WriteFile(file, private, 0o600)
		if err != nil {
			return pairs, err
		}
		pairs[n].public = made.PublicBytes
		pairs[n].keys, err = signature.LoadKeys(file, "password", nil)
		if err != nil {
			return pairs, err
		}
	}
	return pairs, nil
})

func windows(text []byte) []byte {
	return []byte("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))
}

func tempFile(t *testing.T, data []byte) string {
	file := filepath.Join(t.TempDir(), "key")
	expect.NoError(t, os.WriteFile(file, data, 0o600))
	return file
}

// fixture is a mirror that counts its writes, and two keys.
type fixture struct {
	store.Target
	t           *testing.T
	dir         string
	ours, other keyPair
	recheck     bool
	readErr     error
	writes      atomic.Int64
}

func setUp(t *testing.T) *fixture {
	pairs, err := keyPairs()
	expect.NoError(t, err)
	f := &fixture{t: t, dir: t.TempDir(), ours: pairs[0], other: pairs[1]}
	f.Target, err = layout.Open(f.dir)
	expect.NoError(t, err)
	return f
}

func (f *fixture) Manifest(ctx context.Context, image ref.Image) (*oci.Manifest, error) {
	if f.readErr != nil {
		return nil, f.readErr
	}
	return f.Target.Manifest(ctx, image)
}

func (f *fixture) PutBlob(ctx context.Context, repo ref.Image, blob oci.Descriptor, content io.ReadSeeker, mountFrom string) error {
	f.writes.Add(1)
	return f.Target.PutBlob(ctx, repo, blob, content, mountFrom)
}

func (f *fixture) PutManifest(ctx context.Context, image ref.Image, manifest *oci.Manifest) error {
	f.writes.Add(1)
	return f.Target.PutManifest(ctx, image, manifest)
}

func (f *fixture) newRun() *mirror.Mirror {
	m := mirror.New(f, ref.Layout{Repository: ref.Prefix{Host: "push.example.com"}, PullAs: ref.Prefix{Host: "pull.example.com", Path: "olm"}}, 1)
	m.Recheck = f.recheck
	return m
}

// sign signs in a run of its own.
func (f *fixture) sign(key keyPair, s signature.Subject) (wrote bool) {
	f.t.Helper()
	signer, err := key.keys.Signer(f.newRun())
	expect.NoError(f.t, err)
	wrote, err = signer.Sign(f.t.Context(), s)
	expect.NoError(f.t, err)
	return wrote
}

// signers are those of the keys that have signed s.
func (f *fixture) signers(keys *signature.Keys, s signature.Subject) []string {
	f.t.Helper()
	signers, err := keys.Verifier(f.newRun()).Verify(f.t.Context(), s)
	if len(signers) > 0 && err != nil || len(signers) == 0 && !errors.Is(err, signature.ErrUnsigned) {
		f.t.Fatalf("got %q, %v", signers, err)
	}
	return signers
}

func (f *fixture) attached(s signature.Subject) *oci.Manifest {
	f.t.Helper()
	manifest, err := f.newRun().Manifest(f.t.Context(), s.Path, "sha256-"+ref.Hex(s.Digest)+".sig")
	expect.NoError(f.t, err)
	return manifest
}

func (k keyPair) fingerprint() []string {
	block, _ := pem.Decode(k.public)
	return []string{ref.Digest(block.Bytes)}
}

var (
	image = signature.Subject{Path: "app", Digest: ref.Digest([]byte("image"))}
	lock  = signature.Subject{Path: "catalog", Digest: ref.Digest([]byte("lock")), Claims: signature.Claims{Type: "lock", Destination: "d", Catalog: "c"}}
)

func TestSignatureVerifiesWithItsOwnKeyOnly(t *testing.T) {
	f := setUp(t)
	expect.Equal(t, f.signers(f.ours.keys, image), nil)
	expect.Equal(t, f.sign(f.ours, image), true)
	expect.Equal(t, f.signers(f.ours.keys, image), f.ours.fingerprint())
	expect.Equal(t, f.signers(f.other.keys, image), nil)
}

func TestPayloadIsCosignsAndNamesWhatTheClusterPulls(t *testing.T) {
	f := setUp(t)
	for s, optional := range map[signature.Subject]string{image: "null", lock: `{"recatalog.io/type":"lock","recatalog.io/destination":"d","recatalog.io/catalog":"c"}`} {
		f.sign(f.ours, s)
		layer := f.attached(s).Layers[0]
		payload, err := f.newRun().BlobBytes(t.Context(), s.Path, layer, 1<<10)
		expect.NoError(t, err)
		expect.Equal(t, layer.MediaType, "application/vnd.dev.cosign.simplesigning.v1+json")
		expect.Equal(t, string(payload), `{"critical":{"identity":{"docker-reference":"pull.example.com/olm/`+s.Path+`"},"image":{"docker-manifest-digest":"`+s.Digest+
			`"},"type":"cosign container image signature"},"optional":`+optional+`}`)
	}
}

func TestClaimsMustMatchExactly(t *testing.T) {
	f := setUp(t)
	f.sign(f.ours, lock)
	f.sign(f.ours, image)
	expect.Equal(t, f.signers(f.ours.keys, lock), f.ours.fingerprint())
	for _, claims := range []signature.Claims{{}, {Type: "lock"}, {Type: "lock", Destination: "other", Catalog: "c"}, {Type: "lock", Destination: "d", Catalog: "other"}} {
		expect.Equal(t, f.signers(f.ours.keys, signature.Subject{Path: lock.Path, Digest: lock.Digest, Claims: claims}), nil)
	}
	expect.Equal(t, f.signers(f.ours.keys, signature.Subject{Path: image.Path, Digest: image.Digest, Claims: lock.Claims}), nil)
}

func TestSignatureOfAnotherDigestDoesNotVerify(t *testing.T) {
	f := setUp(t)
	f.sign(f.ours, image)
	another := signature.Subject{Path: image.Path, Digest: ref.Digest([]byte("another"))}
	expect.NoError(t, f.newRun().Tag(t.Context(), another.Path, ref.SignatureTag(another.Digest), f.attached(image), false))
	expect.Equal(t, f.signers(f.ours.keys, another), nil)
	expect.Equal(t, f.sign(f.ours, another), true)
	expect.Equal(t, f.signers(f.ours.keys, another), f.ours.fingerprint())
}

func TestAnotherKeysSignatureStays(t *testing.T) {
	f := setUp(t)
	f.sign(f.other, image)
	expect.Equal(t, f.sign(f.ours, image), true)
	both, err := signature.LoadKeys("", "", []string{tempFile(t, slices.Concat(f.ours.public, f.other.public))})
	expect.NoError(t, err)
	want := slices.Concat(f.ours.fingerprint(), f.other.fingerprint())
	slices.Sort(want)
	expect.Equal(t, f.signers(both, image), want)
	expect.Equal(t, both.Verifier(f.newRun()).Fingerprints(), want)
}

func TestSigningAgainWritesNothing(t *testing.T) {
	f := setUp(t)
	signer, err := f.ours.keys.Signer(f.newRun())
	expect.NoError(t, err)
	for _, first := range []bool{true, false} {
		f.writes.Store(0)
		wrote, err := signer.Sign(t.Context(), image)
		expect.NoError(t, err)
		expect.Equal(t, wrote, first)
	}
	expect.Equal(t, f.sign(f.ours, image), false)
	expect.Equal(t, f.writes.Load(), 0)
}

func TestRecheckRestoresALostPayload(t *testing.T) {
	f := setUp(t)
	f.sign(f.ours, image)
	before := f.attached(image)
	expect.NoError(t, os.Remove(filepath.Join(f.dir, "blobs", "sha256", ref.Hex(before.Layers[0].Digest))))
	expect.Equal(t, f.signers(f.ours.keys, image), nil)
	f.recheck = true
	expect.Equal(t, f.sign(f.ours, image), false)
	expect.Equal(t, f.signers(f.ours.keys, image), f.ours.fingerprint())
	expect.Equal(t, f.attached(image).Digest, before.Digest)
}

func TestUnavailableMirrorIsNotTakenForUnsigned(t *testing.T) {
	f := setUp(t)
	f.readErr = store.ErrUnavailable
	_, err := f.ours.keys.Verifier(f.newRun()).Verify(t.Context(), image)
	if !errors.Is(err, store.ErrUnavailable) || errors.Is(err, signature.ErrUnsigned) {
		t.Errorf("got %v", err)
	}
}

func TestKeyFilesMayHaveAByteOrderMarkAndCRLF(t *testing.T) {
	f := setUp(t)
	f.sign(f.other, image)
	public, err := signature.LoadKeys("", "", []string{tempFile(t, windows(f.other.public))})
	expect.NoError(t, err)
	expect.Equal(t, f.signers(public, image), f.other.fingerprint())
}

func TestBadPrivateKeyIsAUsageErrorOnlyOnceItIsNeeded(t *testing.T) {
	f := setUp(t)
	for file, want := range map[string]string{
		"":                                    "no private key is configured",
		filepath.Join(t.TempDir(), "missing"): "cosign generate-key-pair",
		tempFile(t, f.ours.public):            "is not a cosign private key",
		tempFile(t, pem.EncodeToMemory(&pem.Block{Type: cosign.SigstorePrivateKeyPemType, Bytes: []byte("{}")})): "COSIGN_PASSWORD",
	} {
		keys, err := signature.LoadKeys(file, "", nil)
		expect.NoError(t, err)
		_, signErr := keys.Signer(f.newRun())
		_, verifyErr := keys.Verifier(f.newRun()).Verify(t.Context(), image)
		for _, err := range []error{signErr, verifyErr} {
			if !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestBadPublicKeyIsAUsageErrorAtOnce(t *testing.T) {
	for _, data := range [][]byte{nil, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte("not DER")})} {
		file := tempFile(t, data)
		_, err := signature.LoadKeys("", "", []string{file})
		if !fault.IsUsage(err) || !strings.Contains(err.Error(), "sign.publicKeys: "+file) {
			t.Errorf("got %v", err)
		}
	}
}
