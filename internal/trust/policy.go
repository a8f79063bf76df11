// Package trust checks upstream's signatures against the config's rules. It contacts no Sigstore service.
package trust

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/keyfile"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Policy is the config's rules, with their files read. A nil Policy has none.
type Policy struct {
	config *config.Config
	rules  []*rule
}

type rule struct {
	config.TrustRule
	position int
	hash     string // of whom it trusts
	keys     []key
	root     *root.TrustedRoot
}

type key struct {
	fingerprint string
	verifier    signature.Verifier
}

// Load returns nil for a config with no rule.
func Load(c *config.Config) (*Policy, error) {
	if len(c.Trust) == 0 {
		return nil, nil
	}
	p := &Policy{config: c}
	for n, configured := range c.Trust {
		r := &rule{TrustRule: configured, position: n}
		if r.Key != "" {
			if err := r.loadKeys(c.Path(r.Key)); err != nil {
				return nil, fault.Usagef("trust[%d].key: %w; name the publisher's cosign public key, in PEM", n, err)
			}
		} else if r.TrustedRoot != "" {
			if err := r.loadRoot(c.Path(r.TrustedRoot)); err != nil {
				return nil, fault.Usagef("trust[%d].trustedRoot: %w; name the trusted_root.json that cosign initialize downloads", n, err)
			}
		}
		p.rules = append(p.rules, r)
	}
	return p, nil
}

func (r *rule) loadKeys(file string) error {
	all, err := keyfile.PublicKeys(file)
	if err != nil {
		return err
	}
	for _, public := range all {
		der, err := x509.MarshalPKIXPublicKey(public)
		if err != nil {
			return err
		}
		// cosign signs a SHA-256 digest, or in later releases one that suits the key.
		verifier, err := signature.LoadVerifier(public, crypto.SHA256)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		r.keys = append(r.keys, key{ref.Digest(der), verifier})
		if verifier, err := signature.LoadDefaultVerifier(public, options.WithED25519ph()); err == nil {
			r.keys = append(r.keys, key{ref.Digest(der), verifier})
		}
		r.hash = ref.Digest([]byte(r.hash + ref.Digest(der)))
	}
	return nil
}

func (r *rule) loadRoot(file string) error {
	data, err := keyfile.Read(file)
	if err != nil {
		return err
	}
	r.root, err = root.NewTrustedRootFromJSON(data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if len(r.root.FulcioCertificateAuthorities()) == 0 {
		return fmt.Errorf("%s has no certificate authority", file)
	}
	r.hash = ref.Digest(fmt.Appendf(nil, "%q %q %s", r.Identity, r.Issuer, ref.Digest(data)))
	return nil
}

// Hash changes with any rule, and with any of their files. It is "" with no rule.
func (p *Policy) Hash() string {
	if p == nil {
		return ""
	}
	return ref.Digest([]byte(strings.Join(model.Convert(p.rules, func(r *rule) string { return r.Images + " " + r.hash }), "\n")))
}

// Rules are the closest rules for an image, of which it must meet one.
type Rules []*rule

// For is empty if the image needs no signature.
func (p *Policy) For(image ref.Image) Rules {
	if p == nil {
		return nil
	}
	rules := model.Convert(p.config.TrustFor(image), func(n int) *rule { return p.rules[n] })
	if slices.ContainsFunc(rules, func(r *rule) bool { return r.AllowUnsigned }) {
		return nil
	}
	return rules
}

// Renew says whether an earlier verification still holds, and gives it today's name for its rule.
func (rules Rules) Renew(earlier model.Verification) (model.Verification, bool) {
	earlier.Rule = rules[0].Images
	return earlier, slices.ContainsFunc(rules, func(r *rule) bool { return r.hash == earlier.RuleHash })
}

func (rules Rules) String() string {
	return strings.Join(model.Convert(rules, func(r *rule) string {
		if r.Key != "" {
			return fmt.Sprintf("trust[%d] for %s, with the key %s", r.position, r.Images, r.Key)
		}
		return fmt.Sprintf("trust[%d] for %s, with the identity %s at %s", r.position, r.Images, r.Identity, r.Issuer)
	}), ", or ")
}
