package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Block lists what is never copied, signed or published.
type Block struct {
	Bundles []string `yaml:"bundles" doc:"Bundles to keep out, by name, even where the upgrade graph needs them."`
	Images  []string `yaml:"images" doc:"Images to keep out, written as under images.ignore. A bundle that needs one is broken."`
}

// IsEmpty says whether nothing is blocked.
func (b Block) IsEmpty() bool { return len(b.Bundles)+len(b.Images) == 0 }

// HasBundle says whether a bundle is blocked by its name, or by its own image's as the catalog writes it.
func (b Block) HasBundle(name, image string, digests ...string) bool {
	source, err := ref.Parse(image)
	return slices.Contains(b.Bundles, name) || err == nil && b.HasImage(source, digests...)
}

// HasImage says whether an image is blocked as it is named, or at any of the digests that it proved to have.
func (b Block) HasImage(image ref.Image, digests ...string) bool {
	return matchesAny(b.Images, image) || slices.ContainsFunc(digests, func(digest string) bool {
		image.Digest = digest
		return digest != "" && matchesAny(b.Images, image)
	})
}

// OldestInUse is upgradeFrom, or a version below all others. Validate has checked it.
func (p Package) OldestInUse() semver.Version {
	version, err := semver.ParseTolerant(p.UpgradeFrom)
	if err != nil {
		return semver.Version{Pre: []semver.PRVersion{{IsNum: true}}}
	}
	return version
}

func (v *validator) block() {
	v.patterns("block.images", v.Block.Images)
	for n, name := range v.Block.Bundles {
		v.Block.Bundles[n] = strings.TrimSpace(name)
		if strings.TrimSpace(name) == "" || strings.ContainsAny(name, "*/@") {
			v.fail(fmt.Sprintf("block.bundles[%d]", n), "%q is not a bundle's name, such as db.v3.6.2; an image or a pattern goes under block.images", name)
		}
	}
}

func (v *validator) upgradeFrom(at string, pkg Package) {
	if _, err := semver.ParseTolerant(pkg.UpgradeFrom); pkg.UpgradeFrom != "" && err != nil {
		v.fail(at+".upgradeFrom", "%q is not one version, such as 3.4.0", pkg.UpgradeFrom)
	}
}
