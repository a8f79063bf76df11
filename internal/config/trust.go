package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// TrustRule says who must have signed some of upstream's images.
type TrustRule struct {
	Images        string `yaml:"images" required:"true" doc:"A host, a prefix or a repository, or * for every image. The closest rule applies."`
	Key           string `yaml:"key" doc:"The file of the signer's public key."`
	Identity      string `yaml:"identity" doc:"For keyless signatures: a regular expression for the certificate's subject. Anchor it with ^ and $."`
	Issuer        string `yaml:"issuer" doc:"For keyless signatures: the OIDC issuer's URL."`
	TrustedRoot   string `yaml:"trustedRoot" doc:"For keyless signatures: Sigstore's trusted_root.json."`
	AllowUnsigned bool   `yaml:"allowUnsigned" doc:"Exempt these images from a wider rule."`
}

// TrustFor returns the positions of the closest rules that cover an image. Any one of them is enough.
func (c *Config) TrustFor(image ref.Image) (closest []int) {
	least := 0
	for n, rule := range c.Trust {
		below, ok := "/"+image.Name(), strings.TrimSpace(rule.Images) == "*"
		if s, isScope := parseScope(rule.Images); isScope {
			below, ok = s.covers(image)
		}
		switch {
		case !ok:
		case len(closest) == 0 || len(below) < least:
			closest, least = []int{n}, len(below)
		case len(below) == least:
			closest = append(closest, n)
		}
	}
	return closest
}

// IsKMS says whether a key is named by a URI, and not by a file.
func IsKMS(key string) bool { return strings.Contains(key, "://") }

func (v *validator) trust() {
	for n, rule := range v.Trust {
		at := fmt.Sprintf("trust[%d]", n)
		if s, ok := parseScope(rule.Images); !ok && strings.TrimSpace(rule.Images) != "*" {
			v.fail(at+".images", `%q is not a host, a prefix such as ghcr.io/acme, a repository, or "*"; a prefix needs no * after it`, rule.Images)
		} else if s.isExact() {
			v.fail(at+".images", "%q has a tag or a digest, and a bundle could name the image in another way; leave that off", rule.Images)
		}
		kinds, isKeyless := 0, rule.Identity+rule.Issuer+rule.TrustedRoot != ""
		for _, isSet := range []bool{rule.Key != "", isKeyless, rule.AllowUnsigned} {
			if isSet {
				kinds++
			}
		}
		_, err := regexp.Compile(rule.Identity)
		switch {
		case kinds != 1:
			v.fail(at, "needs exactly one of key, identity and allowUnsigned; to accept either of two signers, write two rules with the same images")
		case isKeyless && (rule.Identity == "" || rule.Issuer == "" || rule.TrustedRoot == ""):
			v.fail(at, "needs all of identity, issuer and trustedRoot")
		case IsKMS(rule.Key):
			v.fail(at+".key", "must be a file; cosign public-key --key %s writes it", rule.Key)
		case err != nil:
			v.fail(at+".identity", "%v", err)
		}
	}
}
