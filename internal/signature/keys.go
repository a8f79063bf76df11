package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	sigstore "github.com/sigstore/sigstore/pkg/signature"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/keyfile"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Keys is the private key, if this process has it, and the public keys that it trusts.
type Keys struct {
	private    sigstore.Signer
	own        string // its fingerprint
	privateErr error  // why it is not available
	oddType    string // its type, if other tools reject that by default
	trusted    map[string]sigstore.Verifier
}

// LoadKeys reads the keys. A private key that cannot be opened is no error
// until it is needed, since only one stage has it. With no public key listed, the one beside it then stands in.
func LoadKeys(keyFile, password string, publicFiles []string) (*Keys, error) {
	k := &Keys{trusted: map[string]sigstore.Verifier{}}
	k.privateErr = k.loadPrivate(keyFile, password)
	if keyFile != "" && k.privateErr != nil && len(publicFiles) == 0 {
		_ = k.loadPublic(strings.TrimSuffix(keyFile, ".key") + ".pub") // CanVerify says what to do without it
	}
	for _, file := range publicFiles {
		if err := k.loadPublic(file); err != nil {
			return nil, fault.Usagef("sign.publicKeys: %w; name the cosign.pub that cosign generate-key-pair wrote", err)
		}
	}
	return k, nil
}

// LoadPublicKeys reads keys that only verify.
func LoadPublicKeys(files []string) (*Keys, error) {
	k := &Keys{trusted: map[string]sigstore.Verifier{}, privateErr: errors.New("there is no private key")}
	for _, file := range files {
		if err := k.loadPublic(file); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (k *Keys) loadPrivate(file, password string) error {
	if file == "" {
		return fault.Usagef("no private key is configured; set sign.key, or pass --key")
	}
	data, err := keyfile.Read(file)
	if err != nil {
		return fault.Usagef("sign.key: %w; make a key with cosign generate-key-pair", err)
	}
	if block, _ := pem.Decode(data); block == nil || block.Type != cosign.SigstorePrivateKeyPemType && block.Type != cosign.CosignPrivateKeyPemType {
		return fault.Usagef("sign.key: %s is not a cosign private key; make one with cosign generate-key-pair or cosign import-key-pair", file)
	}
	key, err := cosign.LoadPrivateKey(data, []byte(password), nil)
	if err != nil {
		return fault.Usagef("sign.key: cannot open %s (%w); put its password in COSIGN_PASSWORD", file, err)
	}
	return k.SetPrivate(key)
}

// SetPrivate takes a key that is not in a file.
func (k *Keys) SetPrivate(key sigstore.Signer) error {
	public, err := key.PublicKey()
	if err != nil {
		return err
	}
	k.private, k.privateErr, k.oddType = key, nil, oddType(public)
	k.own, err = k.trust(public)
	return err
}

// oddType names a type of key whose signatures are not made over a SHA-256 digest, or is "".
func oddType(public crypto.PublicKey) string {
	switch key := public.(type) {
	case ed25519.PublicKey:
		return "Ed25519"
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return key.Params().Name
		}
	}
	return ""
}

// Warning says why others may not accept the private key's signatures, or is "".
func (k *Keys) Warning() string {
	if k.oddType == "" {
		return ""
	}
	return fmt.Sprintf("sign.key is of the type %s, whose signatures cosign and skopeo reject by default; "+
		"cosign generate-key-pair makes a P-256 key, which both accept", k.oddType)
}

func (k *Keys) loadPublic(file string) error {
	all, err := keyfile.PublicKeys(file)
	for _, public := range all {
		if _, err := k.trust(public); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return err
}

func (k *Keys) trust(public crypto.PublicKey) (fingerprint string, err error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return "", err
	}
	verifier, err := sigstore.LoadDefaultVerifier(public, *cosign.GetDefaultLoadOptions(nil)...)
	if err != nil {
		return "", err
	}
	fingerprint = ref.Digest(der)
	k.trusted[fingerprint] = verifier
	return fingerprint, nil
}

func (k *Keys) verifies(fingerprint string, signature, payload []byte) bool {
	return k.trusted[fingerprint].VerifySignature(bytes.NewReader(signature), bytes.NewReader(payload)) == nil
}

// CanSign is nil if the private key is at hand, and else says why it is not.
func (k *Keys) CanSign() error { return k.privateErr }

// CanVerify is nil if any key is trusted, and else says why none is.
func (k *Keys) CanVerify() error {
	if len(k.trusted) > 0 {
		return nil
	}
	return &fault.Usage{Err: errors.Join(errors.New("there is no key to verify with; put the .pub file beside sign.key, list it under sign.publicKeys, or pass --public-key"), k.privateErr)}
}
