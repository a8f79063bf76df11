package commands

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/cosign/v2/pkg/cosign"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestKeysThatOtherToolsRejectWorkWithAWarning(t *testing.T) {
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	expect.NoError(t, err)
	_, ed, err := ed25519.GenerateKey(rand.Reader)
	expect.NoError(t, err)
	for name, key := range map[string]crypto.Signer{"P-256": p256, "P-384": p384, "Ed25519": ed} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.offerOne(sandbox.Operator{})
			der, err := x509.MarshalPKCS8PrivateKey(key)
			expect.NoError(t, err)
			dir := t.TempDir()
			sandbox.Files{"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}.Write(t, dir)
			pair, err := cosign.ImportKeyPair(filepath.Join(dir, "key.pem"), func(bool) ([]byte, error) { return []byte(sandbox.KeyPassword), nil })
			expect.NoError(t, err)
			sandbox.Files{"cosign.key": string(pair.PrivateBytes), "cosign.pub": string(pair.PublicBytes)}.Write(t, dir)
			w.configure(fmt.Sprintf("sign: {key: %q, publicKeys: [%q]}", filepath.Join(dir, "cosign.key"), filepath.Join(dir, "cosign.pub")))
			expect.EqualFor(t, "a warning", strings.Contains(w.run().ok().stderr, "warning: sign.key is of the type "+name), name != "P-256")
			w.command("verify").ok()
		})
	}
}
